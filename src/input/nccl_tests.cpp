#include "input/nccl_tests.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <iterator>
#include <optional>
#include <sstream>

namespace shardline {
namespace {

using LogWords = std::vector<std::string>;

bool is_log_integer(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

/// -1 for a word that is not a number.
double log_number(std::string_view word) {
  double number = 0;
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc{} && end == word.end() && std::isfinite(number) ? number : -1;
}

/// Without the tag that mpirun, srun or a log collector puts before each line, and without `#`
/// and no-break spaces.
LogWords log_words(std::string line) {
  constexpr std::string_view tag = "<stdout>:";
  if (const std::size_t at = line.find(tag); at != std::string::npos) line.erase(0, at + tag.size());
  for (std::size_t at = 0; (at = line.find("\x1b[", at)) != std::string::npos;)  // colours
    line.erase(at, std::min(line.find('m', at), line.size()) - at + 1);
  std::ranges::replace_if(line, [](char c) { return c == '#' || c == '\xc2' || c == '\xa0'; }, ' ');
  std::istringstream stream(line);
  LogWords words{std::istream_iterator<std::string>(stream), {}};
  words.erase(words.begin(), std::ranges::find_if(words, [](const std::string& word) {
                return word.find(':') == std::string::npos;
              }));
  return words;
}

std::string word_after(const LogWords& words, std::string_view word) {
  const auto at = std::ranges::find(words, word);
  return words.end() - at > 1 ? at[1] : "";
}

/// From "Collective test starting: all_reduce_perf", or from the command line if that was logged.
std::string binary_named(const LogWords& words) {
  constexpr std::string_view suffix = "_perf";
  if (std::ranges::count(words, "concluded:") > 0) return "";
  for (const std::string& word : words) {
    if (word.ends_with(suffix))
      return word.substr(0, word.size() - suffix.size()).substr(word.rfind('/') + 1);
  }
  return "";
}

class NcclSplitter {
 public:
  void take(const LogWords& words, std::uint32_t line) {
    if (words.empty()) return;
    if (const std::string name = binary_named(words); !name.empty()) {
      preamble(line).name = name;
    } else if (words[0] == "nThread") {
      preamble(line).hosts.clear();
    } else if (words[0] == "Rank" && !word_after(words, "on").empty()) {
      // Where the ranks are split into groups, the groups are alike.
      if (log_number(word_after(words, "Group")) <= 0)
        preamble(line).hosts[words[1]] = word_after(words, "on");
    } else if (words[0] == "size" && word_after(words, "algbw") == "busbw") {
      preamble(line).has_table = true;
      columns_ = {std::ranges::find(words, "algbw") - 1, words.end()};
    } else if (!tests_.empty() && tests_.back().has_table && !tests_.back().finished) {
      if (word_after(words, "Avg") == "bus") tests_.back().finished = true;
      if (words.size() > 1 && is_log_integer(words[0]) && is_log_integer(words[1])) take_row(words, line);
    }
  }

  std::vector<NcclTest> tests() { return std::move(tests_); }

 private:
  NcclTest& preamble(std::uint32_t line) {
    if (tests_.empty() || tests_.back().has_table) tests_.push_back({line});
    return tests_.back();
  }

  /// Columns count from the right, because old versions leave `redop` blank.
  [[nodiscard]] std::optional<NcclRow> parse_row(const LogWords& words) const {
    if (columns_.size() < 3 || words.size() < columns_.size() + 3) return {};
    const std::size_t time = words.size() - columns_.size();
    const NcclRow row{log_number(words[0]), log_number(words[time]) * 1e-6, log_number(words[time + 1]),
                      log_number(words[time + 2])};
    // In a row that was cut or run together with another line, the figures no longer agree.
    if (row.seconds <= 0 || std::abs(row.bytes / row.seconds / 1e9 - row.algbw) > 0.01 + 0.02 * row.algbw)
      return {};
    if (columns_.size() > 3 && columns_[3] == "wrong" && log_number(words[time + 3]) > 0) return {};
    return row;
  }

  void take_row(const LogWords& words, std::uint32_t line) {
    if (words[0] == "0") return;
    if (const std::optional<NcclRow> row = parse_row(words)) {
      tests_.back().rows.push_back(*row);
    } else {
      tests_.back().bad_lines.push_back(line);
    }
  }

  std::vector<NcclTest> tests_;
  LogWords columns_;  // from the first time on
};

}  // namespace

std::vector<NcclTest> split_nccl_tests(const TextFile& file) {
  std::string text = file.text;
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::istringstream lines(text);
  NcclSplitter splitter;
  std::uint32_t number = 0;
  for (std::string line; std::getline(lines, line);) splitter.take(log_words(line), ++number);
  return splitter.tests();
}

}  // namespace shardline
