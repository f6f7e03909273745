#pragma once

#include <span>

#include "parallel/schedules/schedule.h"

namespace shardline {

/// Seconds for which one micro-batch in one chunk keeps its stage busy.
struct PassSeconds {
  double forward = 0;
  double backward = 0;          ///< until the input's gradient is on its way
  double weight_gradients = 0;  ///< what follows it; 0 unless the schedule splits backward

  // How much longer the result is under way, where the stage moves on without waiting for its send.
  double forward_lag = 0;
  double backward_lag = 0;
};

// `passes` holds the chunks of stage 0, then those of stage 1, and so on. Each function returns the time from
// the first forward pass to the end of the last pass.

/// Plays every action of every stage. It serves any schedule, and checks the folded form.
double replayed_pipeline_seconds(const PipelineSchedule& schedule, std::span<const PassSeconds> passes);

/// A closed form that is exact for equal stages and never above the replay. Its cost does not grow with the
/// number of micro-batches.
double folded_pipeline_seconds(const LoopedOrder& order, std::span<const PassSeconds> passes);

inline double pipeline_seconds(const PipelineSchedule& schedule, std::span<const PassSeconds> passes) {
  return schedule.looped ? folded_pipeline_seconds(*schedule.looped, passes)
                         : replayed_pipeline_seconds(schedule, passes);
}

}  // namespace shardline
