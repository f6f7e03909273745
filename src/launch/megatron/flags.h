#pragma once

#include "syntax/shell/script.h"
#include "syntax/value.h"

namespace shardline {

/// What a reader of the estimate must know about the script.
struct ScriptNotes {
  std::vector<std::string> warnings;
  std::vector<std::string> ignored_flags;
};

/// The flags of a script's training command. Asking for one that is in doubt is an InputError, so a doubt
/// matters only where the answer depends on it.
class MegatronFlags {
 public:
  explicit MegatronFlags(const TextFile& file);

  bool has(std::string_view name);
  std::optional<Field> find(std::string_view name);  ///< a list's items are parted by blanks
  std::string text(std::string_view name, std::string_view otherwise);
  Count count(std::string_view name, Count otherwise, Count least = 1);
  Count required(std::string_view name, std::string_view or_else);
  double real(std::string_view name, double otherwise);

  /// The value that `choices` pairs with the flag's.
  std::string_view choice(std::string_view name, std::string_view otherwise,
                          std::initializer_list<std::pair<std::string_view, std::string_view>> choices);

  void warn(std::string_view message);
  [[nodiscard]] ScriptNotes notes() const;
  [[nodiscard]] const std::string& file() const { return file_; }

 private:
  struct Given {
    Value value;
    ShellText trust;
    bool used = false;
  };
  void add(const ShellText& flag, std::vector<ShellText> values);

  std::string file_;
  std::map<std::string, Given, std::less<>> given_;
  std::set<std::string> assumed_;
  std::vector<std::string> warnings_;
};

}  // namespace shardline
