#pragma once

// Lower bounds from a setting's blocks. Recompute, data-parallel traffic and the update only add to them.
// sweep/floors.h has weaker bounds that need no blocks.

#include "sweep/block_cache.h"

namespace shardline {

/// One micro-batch through a stage's blocks, there and back.
double stage_seconds(const std::vector<BlockRun>& runs, const ModelTimes& times);

/// The average stage: its share of the whole model for all micro-batches, and the handovers of its sends.
double least_mean_seconds(const Layout& layout, double whole_model_seconds);

/// The longest of the stages' own work, each after the first micro-batch has reached it and before the last
/// has left.
double least_pipeline_seconds(const Layout& layout, const std::vector<Stage>& stages,
                              const ModelTimes& times);

/// The average stage with one micro-batch, of which every layer keeps only its input. A larger micro_batch
/// needs no less. `whole` holds all blocks.
double least_bytes(const Layout& layout, const Stage& whole, const ModelWeights& weights,
                   const Blocks& plain);

/// What the pipeline's sends put on the NICs, where all of them must cross.
double least_sent_over_nics(const Cluster& cluster, const Layout& layout);

}  // namespace shardline
