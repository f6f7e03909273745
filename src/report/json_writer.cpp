#include "report/json_writer.h"

#include <cmath>
#include <iterator>
#include <utility>

#include "base/format.h"

namespace shardline {

JsonWriter& JsonWriter::key(std::string_view name) {
  separate();
  quote(name);
  text_ += ": ";
  after_key_ = true;
  return *this;
}

void JsonWriter::value(std::string_view text) {
  separate();
  quote(text);
}

void JsonWriter::value(bool truth) {
  separate();
  text_ += truth ? "true" : "false";
}

void JsonWriter::value(double number) {
  separate();
  if (std::isfinite(number)) {
    fmt::format_to(std::back_inserter(text_), "{}", number);
  } else {
    text_ += "null";
  }
}

void JsonWriter::value(WideCount number) {
  separate();
  fmt::format_to(std::back_inserter(text_), "{}", number);
}

void JsonWriter::open(char bracket, Style style) {
  separate();
  text_ += bracket;
  levels_.push_back({!levels_.empty() && levels_.back().style == Style::one_line ? Style::one_line : style});
}

void JsonWriter::close(char bracket) {
  const Level level = levels_.back();
  levels_.pop_back();
  if (level.style == Style::indented && !level.empty) text_.append(1, '\n').append(2 * levels_.size(), ' ');
  text_ += bracket;
}

void JsonWriter::separate() {
  if (std::exchange(after_key_, false) || levels_.empty()) return;
  const bool first = std::exchange(levels_.back().empty, false);
  if (!first) text_ += ',';
  if (levels_.back().style == Style::indented) {
    text_.append(1, '\n').append(2 * levels_.size(), ' ');
  } else if (!first) {
    text_ += ' ';
  }
}

void JsonWriter::quote(std::string_view text) {
  text_ += '"';
  for (const char letter : text) {
    if (static_cast<unsigned char>(letter) < 0x20) {
      text_ += fmt::format("\\u{:04x}", static_cast<int>(letter));
      continue;
    }
    if (letter == '"' || letter == '\\') text_ += '\\';
    text_ += letter;
  }
  text_ += '"';
}

}  // namespace shardline
