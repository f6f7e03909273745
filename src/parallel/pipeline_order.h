#pragma once

#include <algorithm>

#include "spec/plan.h"

namespace shardline {

/// The order in which each stage runs its passes. A pass takes one micro-batch through one chunk. A stage
/// runs `warmup` forward passes, then alternates one forward and one backward, then drains.
struct PipelineOrder {
  Schedule schedule = Schedule::one_f_one_b;
  Count stages = 1;
  Count chunks = 1;  ///< per stage
  Count micro_batches = 1;
  Count group = 1;  ///< micro-batches that pass one chunk before the stage turns to the next

  /// Forward passes per stage, and as many backward.
  [[nodiscard]] Count passes() const { return micro_batches * chunks; }

  [[nodiscard]] Count warmup(Count stage) const {
    if (schedule == Schedule::gpipe) return passes();
    const Count later = stages - stage - 1;
    return std::min(passes(), chunks == 1 ? later : 2 * later + (chunks - 1) * group);
  }

  /// By how many backward passes a stage puts off its weight gradients (the ZB-H1 schedule).
  [[nodiscard]] Count deferred(Count stage) const {
    return schedule == Schedule::zero_bubble ? std::min(stage, passes() - 1) : 0;
  }

  /// Micro-batches whose passes through all chunks can hide the step's gathers or reductions. Interleaving
  /// finishes all but one chunk a whole group early.
  [[nodiscard]] double rounds_beside_sync() const {
    return ((chunks.real() - 1) * group.real() + 1) / chunks.real();
  }

  [[nodiscard]] Count forward_chunk(Count pass) const { return floor_div(pass, group) % chunks; }
  [[nodiscard]] Count backward_chunk(Count pass) const { return chunks - 1 - forward_chunk(pass); }
  [[nodiscard]] Count micro_batch(Count pass) const {
    return floor_div(pass, group * chunks) * group + pass % group;
  }
};

}  // namespace shardline
