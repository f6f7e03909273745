#include "parallel/sharding.h"

namespace shardline {

Sharding sharding_of(const Layout& layout) {
  const Plan& plan = layout.plan;
  const Framework& framework = layout.framework;
  const bool stays_gathered = plan.pp > 1 && framework.pipeline_stays_gathered;
  return {.gradients = plan.zero >= 2,
          .weights = plan.zero == 3 || (plan.zero == 2 && framework.zero2_shards_weights),
          .each_micro_batch = plan.zero >= 2 && !stays_gathered,
          .frees_after_forward = plan.zero == 3 && plan.reshard && !stays_gathered};
}

std::vector<SyncStep> sync_steps(const Layout& layout, Grid grid, BlockKind block) {
  const Sharding sharding = sharding_of(layout);
  const Group shards = shard_group(grid);
  const bool often = sharding.each_micro_batch;
  const DType gradients = layout.grad_dtype;
  std::vector<SyncStep> steps;
  if (layout.size(shards) > 1) {
    // Where weights rest whole, the gather spreads the optimizer's update once per step.
    steps.push_back({shards, Collective::all_gather, layout.value_dtype, Moment::before_forward,
                     often && sharding.weights});
    if (sharding.frees_after_forward && !is_root(block)) {
      steps.push_back({shards, Collective::all_gather, layout.value_dtype, Moment::before_backward, true});
    }
    const bool whole = layout.plan.zero == 1 && layout.framework.zero1_all_reduces;
    steps.push_back({shards, whole ? Collective::all_reduce : Collective::reduce_scatter, gradients,
                     Moment::after_backward, often});
  }
  if (layout.size(replica_group(grid)) > 1) {
    steps.push_back({replica_group(grid), Collective::all_reduce, gradients, Moment::after_backward, often,
                     layout.size(shards)});
  }
  return steps;
}

}  // namespace shardline
