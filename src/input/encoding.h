#pragma once

#include <string>

namespace shardline {

/// UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, or else Windows-1252, to UTF-8.
/// Anything else is an InputError that says what the bytes seem to be.
std::string decode_text(std::string bytes, const std::string& name);

}  // namespace shardline
