#pragma once

#include <span>

#include "memory/block_memory.h"
#include "parallel/schedules/schedule.h"

namespace shardline {

/// Follows the activations that a stage holds, pass by pass or block by block.
class ActivationWalk {
 public:
  explicit ActivationWalk(const PipelineSchedule& schedule) : splits_backward_(schedule.splits_backward) {}

  /// Runs one micro-batch through a chunk or a block, and returns the most bytes that live meanwhile.
  Count run(Phase phase, const ActivationBytes& piece);

  [[nodiscard]] Count live() const { return live_; }

 private:
  bool splits_backward_;
  Count live_;
};

// The most activation bytes that a stage holds at once, given those of its chunks.

/// In closed form if the schedule has one, and otherwise by the walk.
Count peak_activations(const PipelineSchedule& schedule, Count stage,
                       std::span<const ActivationBytes> chunks);

Count walked_peak_activations(const PipelineSchedule& schedule, Count stage,
                              std::span<const ActivationBytes> chunks);

}  // namespace shardline
