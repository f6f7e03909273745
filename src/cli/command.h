#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/enum.h"
#include "syntax/value.h"

namespace shardline {

enum class Exit : std::uint8_t { answered = 0, failed = 1, bad_input = 2, unavailable = 3 };

/// Options are plain data, so that only one file compiles the parser library.
struct Option {
  enum class Kind : std::uint8_t { positional, value, toggle };

  Kind kind = Kind::value;
  std::string key;  ///< with underscores; the flag has dashes
  std::string help;
  std::string type = "N";  ///< how help names the value
  std::string group = "Options";
  bool required = false;
  bool repeats = false;                   ///< a positional that takes several words, each a value of its own
  std::vector<std::string_view> choices;  ///< what the shell offers for the value

  [[nodiscard]] std::string flag() const;
};

/// Marks the option's value as a name of `E`.
template <NamedEnum E>
Option one_of(Option option) {
  for (const std::string_view name : names_of(E{})) option.choices.push_back(name);
  return option;
}

/// What was typed, as text that input/ converts, so that flags and files follow the same rules.
struct Arguments {
  std::vector<Value> values;

  [[nodiscard]] std::optional<Field> find(std::string_view key) const;
  [[nodiscard]] Field at(std::string_view key) const;  ///< for a required option
  [[nodiscard]] std::string text(std::string_view key, std::string_view otherwise = {}) const;
  [[nodiscard]] bool is_on(std::string_view key) const;
};

/// An option that is typed as a percentage, as a fraction.
std::optional<double> percentage_from(const Arguments& arguments, std::string_view key,
                                      double most_percent = 1e6);

struct Command {
  std::string name;  ///< one word, or two
  std::string summary;
  std::string example;
  std::vector<Option> options;  ///< besides --json, which every command takes
  Exit (*run)(const Arguments&) = nullptr;

  [[nodiscard]] std::vector<Option> all_options() const;  ///< with --json
};

/// In the order of the help text.
std::vector<Command> all_commands();

Command estimate_command();
Command sweep_command();
Command simulate_command();
Command model_command();
Command collective_command();
Command locality_command();
Command einsum_command();
Command reuse_command();
Command validate_kernels_command();
Command validate_runs_command();
Command calibrate_command();
Command export_command();
Command list_command();
Command schema_command();
Command completion_command();

}  // namespace shardline
