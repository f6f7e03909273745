#pragma once

#include "ask/arguments.h"
#include "launch/megatron/read.h"
#include "spec/scenario.h"

namespace shardline {

/// The scenario file, and a flag for the model, the cluster, the framework and each plan key.
std::vector<Option> scenario_options();

/// Those of them that were typed, without the file.
std::vector<Value> scenario_flags(const Arguments& arguments);

Scenario scenario_from(const Arguments& arguments);

/// `--cluster`, for a command where it is h100 by default.
Cluster cluster_from(const Arguments& arguments);

/// A flag for each key of the cluster that describes its network. They win over the cluster's own.
std::vector<Option> network_options();
void apply_network_flags(const Arguments& arguments, Cluster& cluster);

/// `--megatron` and `--vocab`.
std::vector<Option> script_options();

/// As `scenario_from`, for a command that also takes `script_options`.
ScriptScenario script_or_scenario_from(const Arguments& arguments);

/// `warnings`, after one that lists the script's flags that were ignored.
std::vector<std::string> with_ignored_flags(const ScriptNotes& notes, std::vector<std::string> warnings);

}  // namespace shardline
