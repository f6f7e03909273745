#pragma once

#include <span>

#include "memory/block_memory.h"
#include "parallel/pipeline_order.h"

namespace shardline {

/// The most activation bytes that a stage holds at once, given those of its chunks. The cost does not grow
/// with the number of micro-batches.
Count peak_activations(const PipelineOrder& order, Count stage, std::span<const ActivationBytes> chunks);

}  // namespace shardline
