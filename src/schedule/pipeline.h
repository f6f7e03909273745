#pragma once

#include <span>

#include "parallel/pipeline_order.h"

namespace shardline {

/// Seconds for one micro-batch in one chunk, sends included.
struct PassSeconds {
  double forward = 0;
  double backward = 0;          ///< until the input's gradient has left
  double weight_gradients = 0;  ///< what follows it; 0 unless the schedule splits backward
};

// `passes` holds the chunks of stage 0, then those of stage 1, and so on. Both functions return the time from
// the first forward pass to the end of the last pass.

/// The longest of the paths that run along one stage and turn at the ends of the pipeline. It is exact for
/// equal stages and never above the true time. The cost does not grow with the number of micro-batches.
double folded_pipeline_seconds(const PipelineOrder& order, std::span<const PassSeconds> passes);

/// Plays every pass in order. It checks the folded form.
double replayed_pipeline_seconds(const PipelineOrder& order, std::span<const PassSeconds> passes);

}  // namespace shardline
