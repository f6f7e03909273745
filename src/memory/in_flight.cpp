#include "memory/in_flight.h"

#include <algorithm>

namespace shardline {
namespace {

constexpr ActivationBytes kNothing{};

/// Where a stage's forward passes, or its backward passes, have got to.
struct Cursor {
  Count chunk;
  Count direction;
  Count left;  ///< passes in this chunk before the stage turns to the next
  Count done;

  void advance(Count passes, const LoopedOrder& order) {
    done += passes;
    left -= passes;
    if (left > 0) return;
    left = order.group;
    chunk += direction;
    if (chunk < 0 || chunk == order.chunks) chunk -= direction * order.chunks;
  }
};

/// Its cost does not grow with the number of micro-batches. It equals the walk, except that every weight
/// gradient that is put off counts as that of the largest chunk, and for the whole step.
Count folded_peak_activations(const LoopedOrder& order, Count stage,
                              std::span<const ActivationBytes> chunks) {
  const Count warmup = order.warmup(stage);
  // The steady state repeats once every chunk has had its turn, so all rounds but one can go.
  const Count round = order.group * order.chunks;
  const Count passes =
      order.passes() - std::max<Count>(0, floor_div(order.passes() - warmup, round) - 1) * round;

  Count live = 0;
  Count peak = 0;
  Cursor forward{0, 1, order.group};
  Cursor backward{order.chunks - 1, -1, order.group};
  // Each turn covers a stretch of passes with the same chunks, where the peak is at one of the ends.
  while (backward.done < passes) {
    const bool goes_forward = forward.done < passes;
    const bool goes_backward = forward.done >= warmup;
    const ActivationBytes& ahead = goes_forward ? chunks[forward.chunk.index()] : kNothing;
    const ActivationBytes& back = goes_backward ? chunks[backward.chunk.index()] : kNothing;
    Count length = goes_backward ? backward.left : warmup - forward.done;
    if (goes_forward) length = std::min(length, forward.left);

    const Count growth = ahead.saved - back.saved;
    const Count highest = live + std::max<Count>(0, (length - 1) * growth);
    const Count backward_peak =
        std::max(back.backward_peak, order.splits_backward() ? back.split_backward_peak : 0);
    peak = std::max({peak, highest + ahead.forward_peak, highest + growth + backward_peak});
    live += length * growth;
    if (goes_forward) forward.advance(length, order);
    if (goes_backward) backward.advance(length, order);
  }
  if (!order.splits_backward()) return peak;
  Count deferred = 0;
  for (const ActivationBytes& chunk : chunks) deferred = std::max(deferred, chunk.for_weight_gradients);
  return peak + order.deferred(stage) * deferred;
}

}  // namespace

Count ActivationWalk::run(Phase phase, const ActivationBytes& piece) {
  const Count before = live_;
  switch (phase) {
    case Phase::forward: live_ += piece.saved; return before + piece.forward_peak;
    case Phase::backward:
      live_ += (splits_backward_ ? piece.for_weight_gradients : 0) - piece.saved;
      return before - piece.saved +
             std::max(piece.backward_peak, splits_backward_ ? piece.split_backward_peak : 0);
    case Phase::weight_gradients: live_ -= piece.for_weight_gradients; break;
    case Phase::optimizer: break;
  }
  return before;
}

Count walked_peak_activations(const PipelineSchedule& schedule, Count stage,
                              std::span<const ActivationBytes> chunks) {
  ActivationWalk walk(schedule);
  Count peak = 0;
  for (const Action& action : schedule.actions(stage))
    peak = std::max(peak, walk.run(action.phase, chunks[action.chunk.index()]));
  return peak;
}

Count peak_activations(const PipelineSchedule& schedule, Count stage,
                       std::span<const ActivationBytes> chunks) {
  return schedule.looped ? folded_peak_activations(*schedule.looped, stage, chunks)
                         : walked_peak_activations(schedule, stage, chunks);
}

}  // namespace shardline
