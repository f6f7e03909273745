#pragma once

#include "launch/megatron/flags.h"
#include "spec/scenario.h"
#include "syntax/object.h"

namespace shardline {

/// A plan that is set key by key: from the command line if it has the key, and only otherwise from the
/// script.
struct ScriptPlan {
  MegatronFlags& flags;
  const Field& typed;
  const Model& model;
  Plan& plan;

  /// Whether the command line leaves the key to the script.
  [[nodiscard]] bool open(std::string_view key) const { return !peek(typed, key); }

  /// Goes through the key table, so that its ranges hold for scripts too.
  void set(const std::string& key, std::string_view text) const;
  void set(const std::string& key, Count count) const { set(key, std::to_string(count.value())); }
};

void read_script_plan(const ScriptPlan& script);

}  // namespace shardline
