#pragma once

#include "bench/harness.h"

namespace shardline::cpu {

/// Probes this host, then checks and times each case.
KernelRun measure_host(const BenchOptions& options);

}  // namespace shardline::cpu
