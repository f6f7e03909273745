#include "syntax/shell/commands.h"

#include "syntax/limits.h"

namespace shardline {
namespace {

/// The variable that a word such as `A=1` or `A+=1` sets; empty for any other word.
std::string assigned_name(std::string_view word) {
  const std::size_t length = name_length(word);
  const std::string_view rest = word.substr(length);
  return std::string(word.substr(0, rest.starts_with('=') || rest.starts_with("+=") ? length : 0));
}

}  // namespace

ShellPieces ShellCommands::next_word() {
  const ShellToken& token = cursor_.take();
  return running() ? variables_.expand(token.text, token.line) : ShellPieces{};
}

ShellText ShellCommands::next_operand() {
  ShellText word = joined(next_word());
  if (!word.assumed.empty()) script_.assumed.insert(word.assumed);
  return word;
}

bool ShellCommands::assignment() {
  const std::uint32_t from = cursor_.line();
  const std::string name(cursor_.text().substr(0, name_length(cursor_.text())));
  const std::string_view rest = cursor_.text().substr(name.size());
  const bool append = rest.starts_with("+=");
  const bool element = rest.starts_with('[') && rest.find('=') != std::string_view::npos;
  if (name.empty() || !(append || element || rest.starts_with('='))) return false;
  cursor_.skip(1);
  ShellPieces value;
  if (rest.ends_with('=') && cursor_.eat("(")) {
    for (cursor_.skip_line_ends(); cursor_.sees_word(); cursor_.skip_line_ends()) {
      value.push_back({.text = " ", .line = cursor_.line()});
      for (ShellText& piece : next_word()) value.push_back(std::move(piece));
    }
    cursor_.expect(")");
  } else if (running()) {
    value = variables_.expand(rest.substr(append ? 2 : 1), from);
  }
  if (running()) variables_.assign(name, std::move(value), append);
  if (running() && element) variables_.forget(name, from);
  return true;
}

/// `read`, `let` and their like change variables in ways that are not followed.
void ShellCommands::forget_names(std::string_view text, std::uint32_t from) {
  while (!text.empty()) {
    const std::size_t length = name_length(text);
    if (length > 0 && text[0] > '9') variables_.forget(std::string(text.substr(0, length)), from);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

void ShellCommands::forget_targets(const std::vector<ShellText>& words, std::uint32_t from) {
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
void ShellCommands::skip_environment() {
  std::size_t ahead = 0;
  while (cursor_.sees_word(ahead) && !assigned_name(cursor_.text(ahead)).empty()) ++ahead;
  if (cursor_.sees_word(ahead) && cursor_.text(ahead).find("]=") == std::string_view::npos)
    cursor_.skip(ahead);
}

/// Before they are split, which takes memory. Quoted blanks count too, because `eval` splits at them.
void ShellCommands::count_words(const ShellPieces& pieces) {
  bool in_word = true;
  words_ += pieces.empty() ? 0U : 1U;
  for (const ShellText& piece : pieces) {
    for (const char c : piece.text) {
      const bool blank = c == ' ' || c == '\t' || c == '\n';
      words_ += !blank && !in_word ? 1U : 0U;
      in_word = !blank;
    }
  }
  if (words_ > kMaxShellWords) cursor_.refuse("the commands pass the limit of {} words", kMaxShellWords);
}

/// Without the redirections.
std::vector<ShellText> ShellCommands::command_words() {
  std::vector<ShellText> words;
  while (!cursor_.done() && !cursor_.sees({";", ";;", "&", "&&", "|", "||", "(", ")"})) {
    const bool redirected = !cursor_.sees_word();
    if (redirected) cursor_.skip(1);
    if (!cursor_.sees_word()) continue;
    const ShellPieces pieces = next_word();
    count_words(pieces);
    const std::vector<ShellText> more = split_words(pieces);
    if (!redirected) words.insert(words.end(), more.begin(), more.end());
  }
  return words;
}

void ShellCommands::declaration() {
  bool integers = false;
  for (cursor_.skip(1); cursor_.sees_word();) {
    const std::string word(cursor_.text());
    integers = integers || (word.starts_with('-') && word.find('i') != std::string::npos);
    if (integers && running()) variables_.make_integer(word.substr(0, name_length(word)));
    if (!assignment()) cursor_.skip(1);
  }
}

Truth ShellCommands::simple_command() {
  const std::uint32_t from = cursor_.line();
  if (cursor_.sees({"export", "local", "declare", "readonly", "typeset"})) {
    declaration();
    return Truth::yes;
  }
  if (cursor_.sees({"&&", "||"})) cursor_.refuse("a command is missing before {}", cursor_.text());
  skip_environment();
  bool assigns = true;
  while (assigns && cursor_.sees_word()) assigns = assignment();
  std::vector<ShellText> words = command_words();
  if (words.empty()) return Truth::yes;
  const std::string program = words[0].text;
  if (program == "exit" && variables_.condition.empty()) exited = true;
  forget_targets(words, from);
  const bool constant = among(program, {"true", "false"}) && words[0].doubt.empty();
  if (constant && !words[0].assumed.empty()) script_.assumed.insert(words[0].assumed);
  script_.commands.push_back(std::move(words));
  return constant ? truth(program == "true") : Truth::maybe;
}

}  // namespace shardline
