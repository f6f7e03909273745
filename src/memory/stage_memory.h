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
  Count in_update;    ///< gradients while the optimizer runs
  Count peak;         ///< as torch.cuda.max_memory_allocated
  Count reserved;     ///< as torch.cuda.max_memory_reserved
  Count host;         ///< weights that rest outside the GPU

  /// Freed gradients of a single micro-batch grow only as its activations go.
  bool gradients_replace_activations = false;

  /// Allocated at a moment of the passes, with that many bytes of activations alive.
  [[nodiscard]] Count during_passes(Count live_activations, bool backward_has_begun) const;
  [[nodiscard]] Count during_update() const { return weights + optimizer + in_update; }
};

using ModelActivations = PerBlock<ActivationBytes>;
using ModelLoads = PerBlock<AllocatorLoad>;

/// At their peak. They do not depend on how the weights are sharded.
Count stage_activation_bytes(const Layout& layout, Count stage, const ModelActivations& activations);

StageMemory stage_memory(const Layout& layout, Count stage, const ModelWeights& weights, Count activations,
                         const ModelLoads& loads);

/// What the framework's allocator can have of a GPU.
Count usable_bytes(const Cluster& cluster);

}  // namespace shardline
