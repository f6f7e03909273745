#include "checks.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/format.h"

namespace shardline::fuzz {
namespace {

constexpr std::size_t kLongestMessage = 3000;  // the list of a cluster's keys takes half of it

/// Where the first `null` outside a string stands.
std::size_t find_null(std::string_view json) {
  bool quoted = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '\\') {
      ++i;
    } else if (json[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && json[i] == 'n') {
      return i;
    }
  }
  return std::string_view::npos;
}

bool is_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
  try {
    return !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

}  // namespace

void require(bool holds, std::string_view claim, std::string_view evidence) {
  if (holds) return;
  fmt::print(stderr, "FAILED: {}\n{:?}\n", claim, evidence.substr(0, kLongestMessage));
  std::abort();
}

void check_json(std::string_view answer) {
  require(is_utf8(answer), "JSON is UTF-8", answer);
  const std::size_t null = find_null(answer);
  if (null == std::string_view::npos) return;
  require(false, "each number is finite", answer.substr(answer.rfind('\n', null), 300));
}

void check_text(std::string_view text) {
  const auto is_control = [](unsigned char byte) { return (byte < 0x20 && byte != '\n') || byte == 0x7f; };
  require(std::ranges::none_of(text, is_control), "text holds no control character", text);
  require(is_utf8(text), "text is UTF-8", text);
}

void check_message(std::string_view message) {
  require(!message.empty() && message.size() <= kLongestMessage, "a message is short", message);
  check_text(message);
}

}  // namespace shardline::fuzz
