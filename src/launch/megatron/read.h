#pragma once

#include "launch/megatron/flags.h"
#include "spec/scenario.h"

namespace shardline {

constexpr std::size_t kMaxScriptBytes = kMiB;

struct ScriptScenario {
  Scenario scenario;
  ScriptNotes notes;
};

/// Reads a Megatron-LM launch script without running it. `typed` holds the flags of `read_scenario`, which
/// win over the script, and so does `vocab`.
ScriptScenario read_megatron(const TextFile& file, const std::vector<Value>& typed,
                             std::optional<Count> vocab);

}  // namespace shardline
