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

/// What a stage's passes need. It does not depend on how the weights are sharded.
struct PassMemory {
  Count activations;  ///< at their peak
  Count unallocated;  ///< cached blocks that the allocator cannot hand out again when the peak comes
};

PassMemory pass_memory(const Layout& layout, Count index, const Stage& stage,
                       const ModelActivations& activations, const ModelLoads& loads);

/// All else, which does not depend on what is recomputed. `peak` and `reserved` are those of a step without
/// activations.
StageMemory state_memory(const Layout& layout, const Stage& stage, const ModelWeights& weights);

/// The two together.
StageMemory with_passes(StageMemory memory, const PassMemory& passes);

/// What the framework's allocator can have of a GPU.
Count usable_bytes(const Cluster& cluster);

}  // namespace shardline
