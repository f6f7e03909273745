#pragma once

#include "sweep/question.h"
#include "syntax/value.h"

namespace shardline {

constexpr std::size_t kMaxSweepCases = 4096;

/// The model, the cases and what is allowed, from a scenario whose plan keys and cluster may be lists or
/// ranges. `flags` is as for `read_scenario`, and may also hold `node_gbit_per_s`.
SweepQuestion read_sweep_question(const std::optional<Value>& document, const std::vector<Value>& flags);

}  // namespace shardline
