#include "einsum/subscripts.h"

#include <algorithm>
#include <bit>

#include "base/format.h"
#include "base/text.h"

namespace shardline {
namespace {

/// The first character's bytes, or nothing if they are not UTF-8.
std::string_view first_character(std::string_view text) {
  const auto length = static_cast<std::size_t>(std::countl_one(static_cast<unsigned char>(text.front())));
  if (length == 0) return text.substr(0, 1);
  if (length == 1 || length > 4 || length > text.size()) return {};
  const std::string_view bytes = text.substr(0, length);
  const bool continued = std::all_of(bytes.begin() + 1, bytes.end(), [](char byte) {
    return std::countl_one(static_cast<unsigned char>(byte)) == 1;
  });
  const bool overlong =
      bytes < "\xc2" || (length == 3 && bytes < "\xe0\xa0") || (length == 4 && bytes < "\xf0\x90");
  const bool surrogate = bytes >= "\xed\xa0" && bytes < "\xee";
  return continued && !overlong && !surrogate && bytes < "\xf4\x90" ? bytes : std::string_view{};
}

std::string_view first_token(std::string_view text) {
  if (text.starts_with(kEllipsis)) return kEllipsis;
  return text.starts_with("->") ? "->" : first_character(text);
}

bool is_blank(std::string_view token) {
  return trim(token).empty() || token == "\u00a0" || token == "\u3000";
}

/// Why `token` cannot stand in `term`, or nothing if it can. opt_einsum's labels go on from U+00C0.
std::string_view objection_to(std::string_view token, const Term& term) {
  if (token == kEllipsis) {
    return std::find(term.begin(), term.end(), token) == term.end() ? "" : "a term takes one ellipsis";
  }
  if (token == "->") return "an expression takes one arrow";
  if (token == ",") return "there is one output, so it takes no comma";
  if (token == "." || token == "\u2026") return "write an ellipsis as ...";
  if (token == "-" || token == ">" || token == "\u2192") return "write the arrow as ->";
  if (token == "\uff0c") return "write a plain comma";
  const bool letter = (token >= "a" && token <= "z") || (token >= "A" && token <= "Z") || token >= "\u00c0";
  return letter ? "" : "a label is one letter";
}

}  // namespace

Subscripts parse_subscripts(std::string_view text) {
  Subscripts subscripts;
  subscripts.operands.emplace_back();
  std::size_t position = 1;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view token = first_token(rest);
    if (token.empty()) refuse("the expression is not UTF-8 at character {}", position);
    if (token == "->" && !subscripts.output) {
      subscripts.output = Term{};
    } else if (token == "," && !subscripts.output) {
      subscripts.operands.emplace_back();
    } else if (!is_blank(token)) {
      Term& term = subscripts.output ? *subscripts.output : subscripts.operands.back();
      if (const std::string_view objection = objection_to(token, term); !objection.empty()) {
        refuse("{} at character {} of {}: {}", in_quotes(token), position, in_quotes(text), objection);
      }
      term.emplace_back(token);
    }
    position += token == kEllipsis || token == "->" ? token.size() : 1;
    rest.remove_prefix(token.size());
  }
  return subscripts;
}

}  // namespace shardline
