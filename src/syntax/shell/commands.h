#pragma once

#include "syntax/shell/conditions.h"
#include "syntax/shell/cursor.h"
#include "syntax/shell/script.h"

namespace shardline {

/// Reads simple commands, and keeps what they do to the variables. Its caller follows the control flow.
class ShellCommands {
 public:
  ShellCommands(ShellCursor& cursor, ShellVariables& variables) : cursor_(cursor), variables_(variables) {}

  /// Whether it succeeds.
  Truth simple_command();

  /// A word that a condition depends on.
  ShellText next_operand();

  [[nodiscard]] bool running() const { return !skipping && !exited; }
  ShellScript take_script() { return std::move(script_); }

  bool skipping = false;  ///< inside a branch that is not taken
  bool exited = false;

 private:
  ShellPieces next_word();
  bool assignment();
  void declaration();
  void forget_names(std::string_view text, std::uint32_t from);
  void forget_targets(const std::vector<ShellText>& words, std::uint32_t from);
  void skip_environment();
  void count_words(const ShellPieces& pieces);
  std::vector<ShellText> command_words();

  ShellCursor& cursor_;
  ShellVariables& variables_;
  ShellScript script_;
  std::size_t words_ = 0;
};

}  // namespace shardline
