#include "estimate/footprint.h"

#include <algorithm>
#include <utility>

namespace shardline {

Footprint measure_footprint(const Layout& layout) {
  return measure_footprint(layout, [](const BlockGraph& block) { return block_activations(block); });
}

Footprint measure_footprint(const Layout& layout, const BlockMeasure& measure) {
  Footprint footprint{.graph = build_graph(layout)};
  ModelActivations activations;
  ModelLoads loads;
  for (const BlockKind kind : all_of_enum<BlockKind>()) {
    if (footprint.graph[kind].ops.empty()) continue;
    loads[kind] = allocator_load(footprint.graph[kind]);
    footprint.weights[kind] = total_weights(layout, footprint.graph[kind]);
    activations[kind] = measure(footprint.graph[kind]);
  }
  for (Count stage = 0; stage < layout.plan.pp; ++stage) {
    footprint.stages.push_back(stage_memory(layout, stage, footprint.weights,
                                            stage_activation_bytes(layout, stage, activations), loads));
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
  const auto fits = [&](Count micro_batch) {
    layout.plan.micro_batch = micro_batch;
    return needed_bytes(layout) <= capacity;
  };
  Count good = 0;
  Count bad = 1;
  while (bad <= kMaxMicroBatch && fits(bad)) good = std::exchange(bad, 2 * bad);
  bad = std::min<Count>(bad, kMaxMicroBatch + 1);
  while (bad - good > 1) {
    const Count middle = floor_div(good + bad, 2);
    (fits(middle) ? good : bad) = middle;
  }
  return good;
}

}  // namespace shardline
