#include "estimate/run_cost.h"

#include <cmath>

namespace shardline {

RunCost run_cost(const Plan& plan, double step_seconds, const Budget& budget) {
  const double step_tokens = plan.global_batch.real() * plan.seq.real();
  const double step_hours = step_seconds / 3600;
  const double gpus = plan.gpus.real();
  RunCost cost;
  if (budget.price_per_gpu_hour)
    cost.price_per_billion_tokens = 1e9 / step_tokens * step_hours * gpus * *budget.price_per_gpu_hour;
  if (!budget.tokens) return cost;
  const double hours = std::ceil(*budget.tokens / step_tokens) * step_hours;
  cost.days = hours / 24;
  cost.gpu_hours = hours * gpus;
  if (budget.price_per_gpu_hour) cost.price = hours * gpus * *budget.price_per_gpu_hour;
  return cost;
}

}  // namespace shardline
