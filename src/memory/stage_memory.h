#pragma once

#include "graph/step_ops.h"
#include "memory/block_memory.h"
#include "memory/reserve.h"
#include "spec/cluster.h"

namespace shardline {

/// Bytes on one GPU.
struct StageMemory {
  Count weights;
  Count gradients;
  Count optimizer;    ///< with the master weights
  Count activations;  ///< at their peak, with the temporaries of the block that is running
  Count buffers;      ///< gathered weights, whole and dummy gradients, and workspaces
  Count peak;         ///< as torch.cuda.max_memory_allocated
  Count reserved;     ///< as torch.cuda.max_memory_reserved
};

using ModelActivations = EnumMap<BlockKind, ActivationBytes>;
using ModelLoads = EnumMap<BlockKind, AllocatorLoad>;

StageMemory stage_memory(const Layout& layout, Count stage, const ModelWeights& weights,
                         const ModelActivations& activations, const ModelLoads& loads);

/// What the framework's allocator can have of a GPU.
Count usable_bytes(const Cluster& cluster);

}  // namespace shardline
