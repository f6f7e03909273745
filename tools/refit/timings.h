#pragma once

#include "presets.h"

namespace shardline {

constexpr double kRefitStiffness = 1e-3;

/// Fits the levels below the step, GPU by GPU, and prints their errors and constants.
void refit_timings(const std::string& folder, PresetSet& set);

}  // namespace shardline
