#include "graph/weights.h"

#include <algorithm>

namespace shardline {

WeightTotals total_weights(const Layout& layout, const BlockGraph& block) {
  const bool pads = layout.framework.pads_each_parameter && sharding_of(layout).weights;
  WeightTotals totals;
  for (const Weight& weight : block.weights) {
    const Count elements = weight.elements();
    const Count rows = weight.experts * weight.rows;
    const Count padding =
        pads ? (round_up(rows, layout.size(shard_group(weight.grid))) - rows) * weight.columns : 0;
    totals.by_part[weight.grid][weight.part] += elements;
    totals.by_part[weight.grid][Part::padding] += padding;
    totals.by_grid[weight.grid] += elements + padding;
    if (weight.summed_over_tp) totals.summed_over_tp[weight.part] += elements;
    if (weight.cast_to_fp8) totals.cast_to_fp8 += elements;
    const auto same_shape = [&](const Weight& other) {
      return other.rows == weight.rows && other.columns == weight.columns;
    };
    if (weight.columns > 1 && std::none_of(block.weights.data(), &weight, same_shape))
      totals.distinct_matrices += weight.rows * weight.columns;
  }
  for (const Grid grid : all_of_enum<Grid>()) {
    totals.shard += ceil_div(totals.by_grid[grid], layout.size(shard_group(grid)));
  }
  return totals;
}

}  // namespace shardline
