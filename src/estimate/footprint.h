#pragma once

#include <functional>

#include "graph/blocks.h"
#include "memory/stage_memory.h"

namespace shardline {

/// A layout's graph and the memory that it needs: all that the question "does it fit?" takes.
struct Footprint {
  ModelGraph graph;
  ModelWeights weights;
  ModelActivations activations;
  std::vector<StageMemory> stages;
  Count fullest_stage;

  [[nodiscard]] Count reserved_bytes() const { return stages[fullest_stage.index()].reserved; }
};

using BlockMeasure = std::function<ActivationBytes(const BlockGraph&)>;

/// With the reuse that the framework has.
Footprint measure_footprint(const Layout& layout);
Footprint measure_footprint(const Layout& layout, const BlockMeasure& measure);

/// The largest micro-batch that fits in `capacity` with the number of micro-batches held as it is, or 0.
Count max_micro_batch(Layout layout, Count capacity);
Count max_micro_batch(Layout layout, Count capacity, const std::function<Count(const Layout&)>& needed_bytes);

}  // namespace shardline
