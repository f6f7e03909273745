#pragma once

#include "memory/storage.h"

namespace shardline {

/// Activation bytes of one micro-batch in one block or chunk. The peaks include what is saved.
struct ActivationBytes {
  Count saved;  ///< from forward until backward
  Count forward_peak;
  Count backward_peak;
  Count for_weight_gradients;  ///< what a schedule holds on to if it puts those off

  Count split_backward_peak;  ///< of a chunk whose blocks leave that behind as backward passes them

  /// Adds `count` blocks after those already here.
  void append(const ActivationBytes& block, Count count);
};

/// The defaults are eager PyTorch.
struct BlockReuse {
  ReusePasses passes{ReusePass::free, ReusePass::inplace, ReusePass::identity};
  bool every_elementwise = false;  ///< in place also where the framework does not ask for it
};

/// The output leaves when forward ends, and its gradient arrives then.
Dataflow block_dataflow(const BlockGraph& block, bool every_elementwise);

/// The reuse passes, and then the block's splits: each piece counts as a storage of its own, and the pieces
/// take over the whole's bytes if nothing else reads it.
StoragePlan block_storage(const BlockGraph& block, const BlockReuse& reuse);

ActivationBytes block_activations(const BlockGraph& block, const BlockReuse& reuse = {});

}  // namespace shardline
