#pragma once

#include "graph/builder.h"

namespace shardline {

/// Grouped-query or latent attention with its projections. The result is this TP rank's share of the sum.
TensorId attention(Builder& b, TensorId x, bool windowed);

}  // namespace shardline
