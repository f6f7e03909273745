#include "report/whole_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>

#include "base/format.h"
#include "base/text.h"

namespace shardline {

void check_writable(const std::string& path, bool replace) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  const fs::path folder = fs::path(path).parent_path();
  if (!folder.empty() && !fs::is_directory(folder, ignored))
    refuse("there is no folder {} to write to", in_quotes(folder.string()));
  if (!fs::exists(fs::symlink_status(path, ignored))) return;
  if (!fs::is_regular_file(path, ignored)) refuse("{} is not a plain file: name another", in_quotes(path));
  if (!replace) refuse("{} exists: name another file, or pass --force to replace it", in_quotes(path));
}

void write_whole_file(const std::string& path, const std::string& text, bool replace) {
  check_writable(path, replace);
  const std::string draft = fmt::format("{}.{}.tmp", path, getpid());
  const auto failure = [&](int reason) {
    return IoError(
        fmt::format("cannot write {}: {}", in_quotes(path), std::generic_category().message(reason)));
  };
  std::FILE* file = std::fopen(draft.c_str(), "wx");
  if (file == nullptr) throw failure(errno);
  bool done = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  done = std::fclose(file) == 0 && done;
  if (done && (replace || link(draft.c_str(), path.c_str()) != 0)) {
    // A link fails if the name was taken meanwhile, but also where the file system has no links.
    done = (replace || errno != EEXIST) && std::rename(draft.c_str(), path.c_str()) == 0;
  }
  const int reason = errno;
  unlink(draft.c_str());
  if (!done) throw failure(reason);
}

}  // namespace shardline
