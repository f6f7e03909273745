#include "estimate/footprint.h"

#include <algorithm>
#include <utility>

namespace shardline {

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
    footprint.stages.push_back(with_passes(state_memory(layout, held, footprint.weights),
                                           pass_memory(layout, stage, held, footprint.activations, loads)));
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
