#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/format.h"
#include "parallel/layout.h"
#include "spec/cluster.h"

namespace shardline {

/// The command that trains a plan. Words are held unquoted.
struct Launch {
  std::string target;  ///< the name of its framework preset
  std::string model;
  Count gpus;
  std::vector<std::string> launcher;            ///< torchrun, its flags and the program
  std::vector<std::vector<std::string>> flags;  ///< each with its values
  std::vector<std::string> to_supply;           ///< what a scenario does not know
  std::vector<std::string> warnings;
};

/// Gathers a launch, and all that its target cannot express.
class LaunchBuilder {
 public:
  /// `known_keys` are the keys of the model and the plan that the exporter writes, refuses, or knows to need
  /// no flag, as in `plan.tp` or `model.moe.top_k`. Any other key that is set is refused, so none is dropped
  /// silently.
  LaunchBuilder(std::string target, const std::vector<std::string>& program,
                std::span<const std::string_view> known_keys, const Layout& layout, const Cluster& cluster);

  void flag(std::string name) { launch_.flags.push_back({std::move(name)}); }
  void flag(std::string name, const auto& value) {
    launch_.flags.push_back({std::move(name), fmt::format("{}", value)});
  }
  void flag_list(std::string name, std::vector<std::string> values);
  void flag_if(bool wanted, std::string name) {
    if (wanted) flag(std::move(name));
  }

  void ask_for(std::string what) { launch_.to_supply.push_back(std::move(what)); }
  void warn(std::string message) { launch_.warnings.push_back(std::move(message)); }
  void refuse_if(bool beyond_target, std::string_view key, std::string_view reason);

  /// Throws one InputError that names every refused key.
  Launch finish();

 private:
  Launch launch_;
  std::string other_framework_;
  std::vector<std::string> refused_;
};

/// One word of a POSIX shell.
std::string shell_quoted(std::string_view word);

std::string launch_text(const Launch& launch);
std::string launch_json(const Launch& launch);

}  // namespace shardline
