#include "input/shell_script.h"

#include <algorithm>
#include <span>

#include "base/format.h"
#include "base/text.h"
#include "input/shell_arithmetic.h"

namespace shardline {
namespace {

enum class Truth : std::uint8_t { no, maybe, yes };

Truth truth(bool holds) { return holds ? Truth::yes : Truth::no; }
Truth negated(Truth t) { return t == Truth::maybe ? t : truth(t == Truth::no); }

bool among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

Truth matches(const ShellText& text, const ShellText& pattern) {
  if (pattern.text == "*") return Truth::yes;
  if (!text.doubt.empty() || !pattern.doubt.empty() || pattern.text.find_first_of("*?[") != std::string::npos)
    return Truth::maybe;
  return truth(text.text == pattern.text);
}

/// What stands between the brackets of a test.
Truth test_result(std::span<const ShellText> words) {
  for (const std::string_view sign : {"||", "&&"}) {
    const auto at = std::find_if(words.begin(), words.end(), [&](const auto& w) { return w.text == sign; });
    if (at == words.end()) continue;
    const Truth left = test_result({words.begin(), at});
    const Truth right = test_result({at + 1, words.end()});
    return sign == "||" ? std::max(left, right) : std::min(left, right);
  }
  if (!words.empty() && words[0].text == "!") return negated(test_result(words.subspan(1)));
  if (std::any_of(words.begin(), words.end(), [](const auto& w) { return !w.doubt.empty(); }))
    return Truth::maybe;
  if (words.size() == 2 && among(words[0].text, {"-z", "-n"}))
    return truth(words[1].text.empty() == (words[0].text == "-z"));
  if (words.size() != 3) return Truth::maybe;
  const std::string& sign = words[1].text;
  if (among(sign, {"=", "=="})) return matches(words[0], words[2]);
  if (sign == "!=") return negated(matches(words[0], words[2]));
  const auto no_variable = [](std::string_view /*name*/) { return std::string(); };
  const auto left = evaluate_arithmetic(words[0].text, no_variable);
  const auto right = evaluate_arithmetic(words[2].text, no_variable);
  if (!left || !right || !among(sign, {"-eq", "-ne", "-lt", "-le", "-gt", "-ge"})) return Truth::maybe;
  if (*left == *right) return truth(among(sign, {"-eq", "-le", "-ge"}));
  return truth(*left < *right ? among(sign, {"-ne", "-lt", "-le"}) : among(sign, {"-ne", "-gt", "-ge"}));
}

/// The variable that a word such as `A=1` or `A+=1` sets; empty for any other word.
std::string assigned_name(std::string_view word) {
  const std::size_t length = name_length(word);
  const std::string_view rest = word.substr(length);
  return std::string(word.substr(0, rest.starts_with('=') || rest.starts_with("+=") ? length : 0));
}

class ShellWalker {
 public:
  explicit ShellWalker(const TextFile& file)
      : name_(file.name), tokens_(shell_tokens(file)), variables_(name_) {}

  ShellScript all() {
    list();
    if (!done()) refuse("{}:{}: {} is not expected here", name_, line(), in_quotes(tokens_[at_].text));
    return std::move(script_);
  }

 private:
  [[nodiscard]] bool done() const { return at_ >= tokens_.size(); }
  [[nodiscard]] std::uint32_t line() const { return tokens_[std::min(at_, tokens_.size() - 1)].line; }
  [[nodiscard]] bool sees(std::initializer_list<std::string_view> words) const {
    return !done() && among(tokens_[at_].text, words);
  }
  [[nodiscard]] bool sees_word() const { return !done() && !tokens_[at_].is_operator; }
  [[nodiscard]] bool running() const { return !skipping_ && !exited_; }

  bool eat(std::string_view word) {
    if (!sees({word})) return false;
    ++at_;
    return true;
  }
  void expect(std::string_view word) {
    if (!eat(word)) refuse("{}:{}: `{}` is missing", name_, line(), word);
  }
  void skip_line_ends() {
    while (sees({";"})) ++at_;
  }
  ShellPieces next_word() {
    if (done()) refuse("{}:{}: the script ends in the middle of a command", name_, line());
    const ShellToken& token = tokens_[at_++];
    return running() ? variables_.expand(token.text, token.line) : ShellPieces{};
  }
  ShellText next_operand() {
    ShellText word = joined(next_word());
    if (!word.assumed.empty()) script_.assumed.insert(word.assumed);
    return word;
  }

  /// Walks `part`, which runs if `runs` holds.
  Truth under(Truth runs, std::uint32_t from, Truth (ShellWalker::*part)()) {
    const bool skipping = skipping_;
    const std::string condition = variables_.condition;
    skipping_ = skipping || runs == Truth::no;
    if (runs == Truth::maybe)
      variables_.condition =
          fmt::format("it depends on line {}, which only running the script decides", from);
    const Truth result = (this->*part)();
    skipping_ = skipping;
    variables_.condition = condition;
    return result;
  }

  Truth list() {
    Truth result = Truth::maybe;
    while (!done() && !sees({"then", "elif", "else", "fi", "do", "done", "esac", ";;", ")", "}"})) {
      if (eat(";") || eat("&") || eat("|")) continue;
      const std::uint32_t from = line();
      const Mark start = mark();
      result = pipeline();
      while (sees({"&&", "||"})) {
        const bool both = tokens_[at_++].text == "&&";
        skip_line_ends();
        const Truth next = under(both ? result : negated(result), from, &ShellWalker::pipeline);
        result = both ? std::min(result, next) : std::max(result, next);
      }
      if (sees({"&"})) leave_subshell(start, from);
    }
    return result;
  }

  struct Mark {
    std::size_t changes = 0;
    bool exited = false;
  };
  [[nodiscard]] Mark mark() const { return {variables_.changes(), exited_}; }

  /// Shells differ on whether the end of a pipeline keeps its assignments, so none of them is trusted.
  void leave_subshell(Mark start, std::uint32_t from) {
    variables_.forget_since(start.changes, from);
    exited_ = start.exited;
  }

  Truth pipeline() {
    const std::uint32_t from = line();
    Mark start = mark();
    const Truth result = command();
    if (!sees({"|"})) return result;
    leave_subshell(start, from);
    while (eat("|")) {
      eat("&");
      skip_line_ends();
      start = mark();
      command();
      leave_subshell(start, from);
    }
    return Truth::maybe;
  }

  Truth command() {
    const std::uint32_t from = line();
    if (++depth_ > kMaxShellDepth) refuse("{}:{}: blocks nest deeper than {}", name_, from, kMaxShellDepth);
    Truth result = Truth::maybe;
    if (eat("!")) {
      result = negated(command());
    } else if (eat("if")) {
      branches(from);
    } else if (eat("case")) {
      cases(from);
    } else if (sees({"for", "while", "until"})) {
      loop(from);
    } else if (eat("{")) {
      list();
      expect("}");
    } else if (eat("(")) {
      under(Truth::maybe, from, &ShellWalker::list);
      expect(")");
    } else if (sees({"[", "[[", "test"})) {
      result = test();
    } else if (eat("function") || (at_ + 2 < tokens_.size() && !tokens_[at_].text.ends_with('=') &&
                                   tokens_[at_ + 1].text == "(" && tokens_[at_ + 2].text == ")")) {
      ++at_;
      if (eat("(")) expect(")");
      skip_line_ends();
      under(Truth::maybe, from, &ShellWalker::command);
    } else {
      result = simple_command();
    }
    --depth_;
    return result;
  }

  void branches(std::uint32_t from) {
    Truth open = Truth::yes;
    do {
      const Truth holds = under(open, from, &ShellWalker::list);
      expect("then");
      under(std::min(open, holds), from, &ShellWalker::list);
      open = std::min(open, negated(holds));
    } while (eat("elif"));
    if (eat("else")) under(open, from, &ShellWalker::list);
    expect("fi");
  }

  void cases(std::uint32_t from) {
    const ShellText subject = next_operand();
    skip_line_ends();
    expect("in");
    Truth open = Truth::yes;
    for (skip_line_ends(); !eat("esac"); skip_line_ends()) {
      eat("(");
      Truth holds = matches(subject, next_operand());
      while (eat("|")) holds = std::max(holds, matches(subject, next_operand()));
      expect(")");
      under(std::min(open, holds), from, &ShellWalker::list);
      open = std::min(open, negated(holds));
      eat(";;");
    }
  }

  void loop(std::uint32_t from) {
    if (tokens_[at_++].text == "for" && sees_word() && running()) variables_.forget(tokens_[at_].text, from);
    under(Truth::maybe, from, &ShellWalker::list);
    expect("do");
    under(Truth::maybe, from, &ShellWalker::list);
    expect("done");
  }

  Truth test() {
    const bool doubled = tokens_[at_++].text == "[[";
    std::vector<ShellText> words;
    bool grouped = false;
    while (!sees({"]", "]]"}) && (doubled || sees_word())) {
      grouped = grouped || sees({"("});
      words.push_back(next_operand());
    }
    if (sees({"]", "]]"})) ++at_;
    return grouped || words.size() > kMaxShellDepth ? Truth::maybe : test_result(words);
  }

  bool assignment() {
    const ShellToken& token = tokens_[at_];
    const std::string name = token.text.substr(0, name_length(token.text));
    const std::string_view rest = std::string_view(token.text).substr(name.size());
    const bool append = rest.starts_with("+=");
    const bool element = rest.starts_with('[') && rest.find('=') != std::string_view::npos;
    if (name.empty() || !(append || element || rest.starts_with('='))) return false;
    ++at_;
    ShellPieces value;
    if (rest.ends_with('=') && eat("(")) {
      for (skip_line_ends(); sees_word(); skip_line_ends()) {
        value.push_back({.text = " ", .line = line()});
        for (ShellText& piece : next_word()) value.push_back(std::move(piece));
      }
      expect(")");
    } else if (running()) {
      value = variables_.expand(rest.substr(append ? 2 : 1), token.line);
    }
    if (running()) variables_.assign(name, std::move(value), append);
    if (running() && element) variables_.forget(name, token.line);
    return true;
  }

  /// `read`, `let` and their like change variables in ways that are not followed.
  void forget_names(std::string_view text, std::uint32_t from) {
    while (!text.empty()) {
      const std::size_t length = name_length(text);
      if (length > 0 && text[0] > '9') variables_.forget(std::string(text.substr(0, length)), from);
      text.remove_prefix(std::max<std::size_t>(length, 1));
    }
  }

  void forget_targets(const std::vector<ShellText>& words, std::uint32_t from) {
    const std::string& program = words[0].text;
    if (program.starts_with("((")) variables_.forget_assigned_in(joined(words).text, from);
    if (among(program, {"read", "let", "unset", "mapfile", "readarray"}) ||
        (program.starts_with("((") && program.find_first_of("<>") == std::string::npos)) {
      for (const ShellText& word : words) forget_names(word.text, from);
    } else if (program == "printf" && words.size() > 2 && words[1].text == "-v") {
      forget_names(words[2].text, from);
    } else if (program == "eval") {
      for (const ShellText& word : words) forget_names(assigned_name(word.text), from);
    }
  }

  /// In `A=1 program $A`, only the program's environment changes: neither `$A` nor later lines see it.
  void skip_environment() {
    const std::size_t start = at_;
    while (sees_word() && !assigned_name(tokens_[at_].text).empty()) ++at_;
    if (!sees_word() || tokens_[at_].text.find("]=") != std::string::npos) at_ = start;
  }

  /// Without the redirections.
  std::vector<ShellText> command_words() {
    std::vector<ShellText> words;
    while (!done() && !sees({";", ";;", "&", "&&", "|", "||", "(", ")"})) {
      const bool redirected = tokens_[at_].is_operator;
      if (redirected) ++at_;
      if (!sees_word()) continue;
      const std::vector<ShellText> more = split_words(next_word());
      if (!redirected) words.insert(words.end(), more.begin(), more.end());
    }
    return words;
  }

  Truth simple_command() {
    const std::uint32_t from = line();
    if (sees({"export", "local", "declare", "readonly", "typeset"})) {
      bool integers = false;
      for (++at_; sees_word();) {
        const std::string& word = tokens_[at_].text;
        integers = integers || (word.starts_with('-') && word.find('i') != std::string::npos);
        if (integers && running()) variables_.make_integer(word.substr(0, name_length(word)));
        if (!assignment()) ++at_;
      }
      return Truth::yes;
    }
    if (sees({"&&", "||"})) refuse("{}:{}: a command is missing before {}", name_, from, tokens_[at_].text);
    skip_environment();
    bool assigns = true;
    while (assigns && sees_word()) assigns = assignment();
    std::vector<ShellText> words = command_words();
    if (words.empty()) return Truth::yes;
    const std::string program = words[0].text;
    if (program == "exit" && variables_.condition.empty()) exited_ = true;
    forget_targets(words, from);
    const bool constant = among(program, {"true", "false"}) && words[0].doubt.empty();
    if (constant && !words[0].assumed.empty()) script_.assumed.insert(words[0].assumed);
    script_.commands.push_back(std::move(words));
    return constant ? truth(program == "true") : Truth::maybe;
  }

  std::string name_;
  std::vector<ShellToken> tokens_;
  ShellVariables variables_;
  ShellScript script_;
  std::size_t at_ = 0;
  int depth_ = 0;
  bool skipping_ = false;
  bool exited_ = false;
};

}  // namespace

ShellScript read_shell_script(const TextFile& file) { return ShellWalker(file).all(); }

}  // namespace shardline
