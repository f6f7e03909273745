#pragma once

// Lower bounds on a step's time from its blocks' times. Data-parallel traffic, sends and the update only add
// to them. sweep/floors.h has a weaker bound that needs no blocks.

#include "schedule/step_time.h"

namespace shardline {

/// All blocks of the model for all micro-batches, spread evenly over the stages. No split does better.
BlockTime mean_stage_time(const Layout& layout, const std::vector<Stage>& stages, const ModelTimes& times);

/// The longest of the stages' own work, each after the first micro-batch has reached it and before the last
/// has left.
double least_pipeline_seconds(const Layout& layout, const std::vector<Stage>& stages,
                              const ModelTimes& times);

}  // namespace shardline
