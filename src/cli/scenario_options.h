#pragma once

#include "cli/command.h"
#include "spec/scenario.h"

namespace shardline {

/// The scenario file, and a flag for the model, the cluster, the framework and each plan key.
std::vector<Option> scenario_options();

Scenario scenario_from(const Arguments& arguments);

}  // namespace shardline
