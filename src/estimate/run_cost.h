#pragma once

#include "spec/scenario.h"

namespace shardline {

/// What a budget comes to at a step time, with no time lost to failures, checkpoints or evaluation.
struct RunCost {
  std::optional<double> days;  ///< these two need the budget's tokens
  std::optional<double> gpu_hours;
  std::optional<double> price;  ///< needs both of the budget's figures
  std::optional<double> price_per_billion_tokens;
};

RunCost run_cost(const Plan& plan, double step_seconds, const Budget& budget);

}  // namespace shardline
