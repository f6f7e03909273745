#pragma once

#include <cstddef>
#include <string>

#include "base/units.h"

namespace shardline {

constexpr std::size_t kMaxFileBytes = 4 * kMiB;

/// A user's text with the name that messages call it by.
struct TextFile {
  std::string name;
  std::string folder;  ///< paths in the text are relative to this
  std::string text;    ///< UTF-8, without a byte-order mark
};

/// Reads a file, or standard input for "-". A missing or oversized file is an InputError.
TextFile read_text_file(const std::string& path, std::size_t most_bytes = kMaxFileBytes);

}  // namespace shardline
