#pragma once

// The work of a step that lies between the blocks or after them.

#include "graph/weights.h"

namespace shardline {

using ModelWeights = EnumMap<BlockKind, WeightTotals>;

/// What takes a micro-batch, or its gradient, from one chunk to the next.
struct Boundary {
  Transfer send;
  std::optional<Transfer> gather;  ///< on arrival, where each TP rank sent a slice
};

Boundary chunk_boundary(const Layout& layout);

/// Once per step: the gradients of weights that TP ranks hold copies of, in one call per part.
std::optional<Transfer> tp_gradient_sum(const Layout& layout, const Stage& stage, const ModelWeights& weights,
                                        Part part);

/// Once per step: between the first and the last stage, if both hold the embedding table.
std::optional<Transfer> embedding_gradient_sum(const Layout& layout, Count stage);

/// Bytes that the optimizer keeps per parameter that it updates.
Count optimizer_bytes_per_parameter(const Layout& layout);

/// Gradient norm, update and the copy back to the working weights, for one stage.
Op optimizer_op(const Layout& layout, const Stage& stage, const ModelWeights& weights);

}  // namespace shardline
