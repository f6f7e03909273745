#include "syntax/shell/script.h"

#include <algorithm>

#include "base/text.h"
#include "syntax/shell/commands.h"

namespace shardline {
namespace {

/// Follows the control flow: lists, pipelines, branches, loops and functions.
class ShellWalker {
 public:
  explicit ShellWalker(const TextFile& file)
      : cursor_(file), variables_(file.name), commands_(cursor_, variables_) {}

  ShellScript all() {
    list();
    if (!cursor_.done()) cursor_.refuse("{} is not expected here", in_quotes(cursor_.text()));
    return commands_.take_script();
  }

 private:
  /// Walks `part`, which runs if `runs` holds.
  Truth under(Truth runs, std::uint32_t from, Truth (ShellWalker::*part)()) {
    const bool skipping = commands_.skipping;
    const std::string condition = variables_.condition;
    commands_.skipping = skipping || runs == Truth::no;
    if (runs == Truth::maybe)
      variables_.condition =
          fmt::format("it depends on line {}, which only running the script decides", from);
    const Truth result = (this->*part)();
    commands_.skipping = skipping;
    variables_.condition = condition;
    return result;
  }

  Truth list() {
    Truth result = Truth::maybe;
    while (!cursor_.done() &&
           !cursor_.sees({"then", "elif", "else", "fi", "do", "done", "esac", ";;", ")", "}"})) {
      if (cursor_.eat(";") || cursor_.eat("&") || cursor_.eat("|")) continue;
      const std::uint32_t from = cursor_.line();
      const Mark start = mark();
      result = pipeline();
      while (cursor_.sees({"&&", "||"})) {
        const bool both = cursor_.take().text == "&&";
        cursor_.skip_line_ends();
        const Truth next = under(both ? result : negated(result), from, &ShellWalker::pipeline);
        result = both ? std::min(result, next) : std::max(result, next);
      }
      if (cursor_.sees({"&"})) leave_subshell(start, from);
    }
    return result;
  }

  struct Mark {
    std::size_t changes = 0;
    bool exited = false;
  };
  [[nodiscard]] Mark mark() const { return {variables_.changes(), commands_.exited}; }

  /// Shells differ on whether the end of a pipeline keeps its assignments, so none of them is trusted.
  void leave_subshell(Mark start, std::uint32_t from) {
    variables_.forget_since(start.changes, from);
    commands_.exited = start.exited;
  }

  Truth pipeline() {
    const std::uint32_t from = cursor_.line();
    Mark start = mark();
    const Truth result = command();
    if (!cursor_.sees({"|"})) return result;
    leave_subshell(start, from);
    while (cursor_.eat("|")) {
      cursor_.eat("&");
      cursor_.skip_line_ends();
      start = mark();
      command();
      leave_subshell(start, from);
    }
    return Truth::maybe;
  }

  Truth command() {
    const std::uint32_t from = cursor_.line();
    if (++depth_ > kMaxShellDepth) cursor_.refuse("blocks nest deeper than {}", kMaxShellDepth);
    Truth result = Truth::maybe;
    if (cursor_.eat("!")) {
      result = negated(command());
    } else if (cursor_.eat("if")) {
      branches(from);
    } else if (cursor_.eat("case")) {
      cases(from);
    } else if (cursor_.sees({"for", "while", "until"})) {
      loop(from);
    } else if (cursor_.eat("{")) {
      list();
      cursor_.expect("}");
    } else if (cursor_.eat("(")) {
      under(Truth::maybe, from, &ShellWalker::list);
      cursor_.expect(")");
    } else if (cursor_.sees({"[", "[[", "test"})) {
      result = test();
    } else if (cursor_.eat("function") ||
               (!cursor_.text().ends_with('=') && cursor_.text(1) == "(" && cursor_.text(2) == ")")) {
      cursor_.skip(1);
      if (cursor_.eat("(")) cursor_.expect(")");
      cursor_.skip_line_ends();
      under(Truth::maybe, from, &ShellWalker::command);
    } else {
      result = commands_.simple_command();
    }
    --depth_;
    return result;
  }

  void branches(std::uint32_t from) {
    Truth open = Truth::yes;
    do {
      const Truth holds = under(open, from, &ShellWalker::list);
      cursor_.expect("then");
      under(std::min(open, holds), from, &ShellWalker::list);
      open = std::min(open, negated(holds));
    } while (cursor_.eat("elif"));
    if (cursor_.eat("else")) under(open, from, &ShellWalker::list);
    cursor_.expect("fi");
  }

  void cases(std::uint32_t from) {
    const ShellText subject = commands_.next_operand();
    cursor_.skip_line_ends();
    cursor_.expect("in");
    Truth open = Truth::yes;
    for (cursor_.skip_line_ends(); !cursor_.eat("esac"); cursor_.skip_line_ends()) {
      cursor_.eat("(");
      Truth holds = matches(subject, commands_.next_operand());
      while (cursor_.eat("|")) holds = std::max(holds, matches(subject, commands_.next_operand()));
      cursor_.expect(")");
      under(std::min(open, holds), from, &ShellWalker::list);
      open = std::min(open, negated(holds));
      cursor_.eat(";;");
    }
  }

  void loop(std::uint32_t from) {
    if (cursor_.take().text == "for" && cursor_.sees_word() && commands_.running())
      variables_.forget(std::string(cursor_.text()), from);
    under(Truth::maybe, from, &ShellWalker::list);
    cursor_.expect("do");
    under(Truth::maybe, from, &ShellWalker::list);
    cursor_.expect("done");
  }

  Truth test() {
    const bool doubled = cursor_.take().text == "[[";
    std::vector<ShellText> words;
    bool grouped = false;
    while (!cursor_.sees({"]", "]]"}) && (doubled || cursor_.sees_word())) {
      grouped = grouped || cursor_.sees({"("});
      words.push_back(commands_.next_operand());
    }
    if (cursor_.sees({"]", "]]"})) cursor_.skip(1);
    return grouped || words.size() > kMaxShellDepth ? Truth::maybe : test_result(words);
  }

  ShellCursor cursor_;
  ShellVariables variables_;
  ShellCommands commands_;
  int depth_ = 0;
};

}  // namespace

ShellScript read_shell_script(const TextFile& file) { return ShellWalker(file).all(); }

}  // namespace shardline
