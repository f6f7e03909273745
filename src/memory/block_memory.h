#pragma once

#include "graph/graph.h"

namespace shardline {

/// Activation bytes of one micro-batch in one block or chunk. The peaks include what is saved.
struct ActivationBytes {
  Count saved;  ///< from forward until backward
  Count forward_peak;
  Count backward_peak;
  Count for_weight_gradients;  ///< what a schedule holds on to if it puts those off

  /// Adds `count` blocks after those already here.
  void append(const ActivationBytes& block, Count count);
};

/// From the liveness of the block's tensors: each is freed after its last reader.
ActivationBytes block_activations(const BlockGraph& block);

}  // namespace shardline
