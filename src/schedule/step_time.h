#pragma once

#include "graph/step_ops.h"
#include "schedule/block_time.h"

namespace shardline {

/// One iteration as its busiest stage sees it. The parts add up to `seconds`.
struct StepTime {
  double seconds = 0;
  BusyTime busy;
  double bubble = 0;  ///< waiting for other stages
  double optimizer = 0;
  Count busiest_stage;
};

struct StepPart {
  std::string_view name;   ///< for scripts
  std::string_view label;  ///< for readers
  double seconds = 0;
};

std::vector<StepPart> step_parts(const StepTime& step);

/// A pipeline send runs beside the next pass.
inline bool overlaps_sends(const Layout& layout) {
  return layout.plan.vpp > 1 && layout.framework.overlaps_interleaved_sends;
}

using ModelTimes = EnumMap<BlockKind, BlockTime>;

StepTime step_time(const Cluster& cluster, const Layout& layout, const TransferPricer& pricer,
                   const ModelWeights& weights, const ModelTimes& times);

}  // namespace shardline
