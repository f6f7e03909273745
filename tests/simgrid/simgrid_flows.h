#pragma once

// SimGrid as an independent flow simulator. It has one engine per process, so each function may be called
// only once, and not after the other.

#include "support/fabrics.h"

namespace shardline {

/// For each case, when each flow is through. Weights must be 1.
std::vector<std::vector<double>> simgrid_finish_times(const std::vector<FlowCase>& cases);

/// Starts all flows together, waits for the last, and repeats. Returns the time at the end.
double simgrid_rounds_seconds(const FlowCase& round, int rounds);

}  // namespace shardline
