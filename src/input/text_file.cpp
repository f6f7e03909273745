#include "input/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <optional>
#include <system_error>

#include "base/format.h"
#include "base/text.h"

namespace shardline {
namespace {

using namespace std::string_view_literals;

std::optional<std::string> to_utf8(std::string bytes, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  // NOLINTNEXTLINE(*-reinterpret-cast): iconv's sign of failure
  if (reinterpret_cast<std::intptr_t>(converter) == -1) return {};
  std::string text(3 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  if (unread > 0) return {};
  text.resize(text.size() - room);
  return text;
}

/// Without a mark, the zero bytes around a first ASCII character give a wide encoding away.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.size() >= 4 && bytes.substr(2, 2) == "\0\0"sv) return "UTF-32LE";
  if (bytes.size() >= 4 && bytes.starts_with("\0\0"sv)) return "UTF-32BE";
  if (bytes.starts_with("\xff\xfe") || bytes[1] == '\0') return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || bytes[0] == '\0') return "UTF-16BE";
  return nullptr;
}

bool is_ascii(std::string_view bytes) {
  return std::all_of(bytes.begin(), bytes.end(),
                     [](char byte) { return static_cast<unsigned char>(byte) < 0x80; });
}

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

std::string decode_text(std::string bytes, const std::string& name) {
  std::optional<std::string> text;
  if (const char* encoding = wide_encoding(bytes)) {
    text = to_utf8(std::move(bytes), encoding);
  } else if (is_ascii(bytes)) {
    text = std::move(bytes);
  } else {
    text = to_utf8(bytes, "UTF-8");
    if (!text) text = to_utf8(std::move(bytes), "WINDOWS-1252");
  }
  if (!text || text->find('\0') != std::string::npos)
    refuse("{}: this is not a text file: save it as UTF-8", name);
  while (text->starts_with("\xef\xbb\xbf")) text->erase(0, 3);
  return *std::move(text);
}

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
