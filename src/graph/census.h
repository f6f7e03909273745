#pragma once

#include "spec/model.h"

namespace shardline {

/// Counts of the whole, unsharded model, read from its graph. The vocabulary is not padded.
struct Census {
  Count parameters;         ///< tied weights once; without multi-token prediction
  Count active_parameters;  ///< those that one token meets, the embedding table included
  Count mtp_parameters;
  double flops_per_sequence = 0;  ///< three times forward's matrix products; masked pairs do not count
};

Census take_census(const Model& model, Count seq);

}  // namespace shardline
