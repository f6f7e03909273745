#include "syntax/text_file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include "base/format.h"
#include "base/text.h"
#include "syntax/encoding.h"

namespace shardline {
namespace {

std::string read_all(std::FILE* stream, const std::string& name, std::size_t most_bytes) {
  std::string bytes;
  std::array<char, 1U << 14U> buffer{};
  while (std::feof(stream) == 0) {
    bytes.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), stream));
    if (std::ferror(stream) != 0) {
      throw IoError(fmt::format("{}: cannot read: {}", name, std::generic_category().message(errno)));
    }
    if (bytes.size() > most_bytes) {
      refuse("{}: the file passes the size limit of {}", name, format_bytes(static_cast<double>(most_bytes)));
    }
  }
  return bytes;
}

}  // namespace

TextFile read_text_file(const std::string& path, std::size_t most_bytes) {
  if (path == "-") {
    const std::string name = "standard input";
    return {name, "", decode_text(read_all(stdin, name, most_bytes), name)};
  }
  const std::string name = printable(path);
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) refuse("{}: this is a folder: name a file", name);
  const auto close = [](std::FILE* file) { static_cast<void>(std::fclose(file)); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"), close);
  if (!file) refuse("{}: cannot open: {}", name, std::generic_category().message(errno));
  return {name, std::filesystem::path(path).parent_path().string(),
          decode_text(read_all(file.get(), name, most_bytes), name)};
}

}  // namespace shardline
