#pragma once

#include "graph/graph.h"

namespace shardline {

/// Elements of a block's weights on one GPU, before ZeRO shards them.
struct WeightTotals {
  EnumMap<Grid, EnumMap<Part, Count>> by_part;  ///< with what sharding pads under Part::padding
  EnumMap<Grid, Count> by_grid;
  EnumMap<Part, Count> summed_over_tp;
  Count cast_to_fp8;
  Count distinct_matrices;  ///< one matrix of each shape
  Count shard;              ///< what is left on one GPU after sharding

  [[nodiscard]] Count whole() const { return by_grid[Grid::dense] + by_grid[Grid::expert]; }
};

WeightTotals total_weights(const Layout& layout, const BlockGraph& block);

}  // namespace shardline
