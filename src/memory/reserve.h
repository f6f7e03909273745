#pragma once

#include "graph/graph.h"

namespace shardline {

/// What makes the caching allocator hold more than is allocated, for one block and micro-batch.
struct AllocatorLoad {
  Count largest_tensor;  ///< a hole this large is left when it is freed, and seldom fits the next request
  Count tp_buffers;  ///< whole tensors of forward's TP collectives, which a stream can hold after they are
                     ///< freed
};

AllocatorLoad allocator_load(const BlockGraph& block);

}  // namespace shardline
