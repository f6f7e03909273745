#pragma once

#include <vector>

#include "parallel/layout.h"

namespace shardline {

/// `weight_gradients` stands apart from `backward` only in a schedule that puts them off.
enum class Phase : std::uint8_t { forward, backward, weight_gradients, optimizer };
constexpr auto names_of(Phase /*tag*/) {
  return name_list("forward", "backward", "weight_gradients", "optimizer");
}

/// One micro-batch through one chunk.
struct StagePass {
  Phase phase{};
  Count micro_batch;
  Count chunk;
  bool receives = false;  ///< from the chunk before it, in its direction
  bool sends = false;
  bool first = false;  ///< the step's first use of the chunk's weights
  bool last = false;   ///< it completes the chunk's gradients
};

/// All passes of a stage, in the order in which it runs them.
std::vector<StagePass> stage_passes(const PipelineOrder& order, Count stage);

/// The pass's blocks, in the order in which it runs them.
std::vector<BlockKind> pass_blocks(const Stage& stage, const StagePass& pass);

}  // namespace shardline
