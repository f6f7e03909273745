#pragma once

#include <set>

#include "syntax/shell/words.h"

namespace shardline {

struct ShellScript {
  std::vector<std::vector<ShellText>> commands;  ///< those that run or may run, expanded
  std::set<std::string> assumed;                 ///< variables whose defaults decided a condition
};

/// Follows a script's assignments and conditions. Nothing is run, and neither the environment nor any other
/// file is read.
ShellScript read_shell_script(const TextFile& file);

}  // namespace shardline
