#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "base/count.h"
#include "base/error.h"

template <>
struct fmt::formatter<shardline::Count> {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  static auto format(shardline::Count count, fmt::format_context& context) {
    return fmt::format_to(context.out(), "{}", count.value());
  }
};

namespace shardline {

/// Rejects the user's input with a message.
template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw InputError(fmt::format(message, std::forward<Args>(args)...));
}

template <class Range>
std::string join(const Range& items, std::string_view separator = ", ") {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += fmt::format("{}{}", before, item);
    before = separator;
  }
  return text;
}

}  // namespace shardline
