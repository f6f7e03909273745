#include "estimate/footprint.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/units.h"
#include "spec/keys.h"

namespace shardline {
namespace {

/// The largest number from 1 to `most` that fits, or 0. It doubles from `start`, and then bisects.
Count largest_fitting(Count start, Count most, const std::function<bool(Count)>& fits) {
  Count good = 0;
  Count bad = start;
  while (bad <= most && fits(bad)) good = std::exchange(bad, 2 * bad);
  bad = std::min(bad, most + 1);
  while (bad - good > 1) {
    const Count middle = floor_div(good + bad, 2);
    (fits(middle) ? good : bad) = middle;
  }
  return good;
}

}  // namespace

Footprint measure_footprint(const Layout& layout) {
  return measure_footprint(layout, [](const BlockGraph& block) { return block_activations(block); });
}

Footprint measure_footprint(const Layout& layout, const BlockMeasure& measure) {
  Footprint footprint{.graph = build_graph(layout)};
  footprint.weights = total_weights(layout, footprint.graph);
  ModelLoads loads;
  for (const BlockGraph& block : footprint.graph) {
    loads.push_back(allocator_load(block));
    footprint.activations.push_back(block.ops.empty() ? ActivationBytes{} : measure(block));
  }
  for (Count stage = 0; stage < layout.plan.pp; ++stage) {
    const Stage& held = layout.stages[stage.index()];
    footprint.stages.push_back(
        stage_memory({layout, stage, held, footprint.activations, loads}, footprint.weights));
    if (footprint.stages.back().reserved > footprint.reserved_bytes()) footprint.fullest_stage = stage;
  }
  return footprint;
}

Count max_micro_batch(Layout layout, Count capacity) {
  return max_micro_batch(std::move(layout), capacity,
                         [](const Layout& tried) { return measure_footprint(tried).reserved_bytes(); });
}

Count max_micro_batch(Layout layout, Count capacity,
                      const std::function<Count(const Layout&)>& needed_bytes) {
  return largest_fitting(1, kMaxMicroBatch, [&](Count micro_batch) {
    layout.plan.micro_batch = micro_batch;
    return needed_bytes(layout) <= capacity;
  });
}

Count max_seq(Layout layout, Count capacity) {
  constexpr std::int64_t usual_grain = 128;
  Plan& plan = layout.plan;
  const Count grain = std::lcm(usual_grain, (2 * plan.cp * plan.tp).value());
  const Count longest = layout.model.positions == Positions::learned ? layout.model.learned_positions
                                                                     : static_cast<std::int64_t>(kMaxSeq);
  return grain * largest_fitting(ceil_div(plan.seq, grain), floor_div(longest, grain), [&](Count grains) {
           plan.seq = grains * grain;
           return measure_footprint(layout).reserved_bytes() <= capacity;
         });
}

HostMemory host_memory(const Cluster& cluster, const Layout& layout, const Footprint& footprint) {
  const Count each = std::ranges::max(footprint.stages, {}, &StageMemory::host).host;
  return {each * std::min(layout.plan.gpus, cluster.gpus_per_node), cluster.host_memory_gib * kGiB};
}

}  // namespace shardline
