#pragma once

// The valid plans, in three nested levels. Plans that are the same in effect appear once.

#include "parallel/layout.h"
#include "sweep/candidate.h"

namespace shardline {

constexpr std::size_t kMaxLayerSettings = 1'000'000;

/// The knobs that shape a block's graph, but for recompute: tp, cp, ep, etp, sp and micro_batch. One is a
/// unit of work.
struct LayerSetting {
  std::size_t case_index = 0;
  Knobs knobs;
  float oddness = 0;  ///< how far it is from the plans that usually win
};

/// Case by case, the likeliest to win first. Refuses more than kMaxLayerSettings.
std::vector<LayerSetting> layer_settings(const SweepQuestion& question);

/// With dp or pp further in, the other groups' places on the fabric would change with the depth.
inline bool has_usual_order(const Plan& plan) {
  const auto is_outer = [](Axis axis) { return axis == Axis::dp || axis == Axis::pp; };
  return is_outer(plan.rank_order[3]) && is_outer(plan.rank_order[4]);
}

/// The values of pp that go with a setting.
std::vector<Count> pipeline_depths(const SweepQuestion& question, const LayerSetting& setting);

struct PipelineChoice {
  Count vpp;
  SplitRule split{};
  std::vector<Stage> stages;
};

/// For the plan's pp and recompute, and whatever the number of micro-batches.
std::vector<PipelineChoice> pipeline_choices(const SweepQuestion& question, const BlockTable& blocks,
                                             Plan plan);

struct ShardingChoice {
  Count zero;
  Count shard;
};

/// For a plan whose sizes are set.
std::vector<ShardingChoice> sharding_choices(const SweepQuestion& question, const Plan& plan);

}  // namespace shardline
