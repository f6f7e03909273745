#include "memory/in_flight.h"

#include <algorithm>

namespace shardline {
namespace {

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
  Count forwards = 0;
  Count backwards = 0;
  // Each turn covers a stretch of passes with the same chunks, where the peak is at one of the ends.
  while (backwards < passes) {
    const bool goes_forward = forwards < passes;
    const bool goes_backward = forwards >= warmup;
    const ActivationBytes ahead =
        goes_forward ? chunks[order.forward_chunk(forwards).index()] : ActivationBytes{};
    const ActivationBytes back =
        goes_backward ? chunks[order.backward_chunk(backwards).index()] : ActivationBytes{};
    Count length = goes_backward ? order.group - backwards % order.group : warmup - forwards;
    if (goes_forward) length = std::min(length, order.group - forwards % order.group);

    const Count growth = ahead.saved - back.saved;
    const Count highest = live + std::max<Count>(0, (length - 1) * growth);
    const Count backward_peak =
        std::max(back.backward_peak, order.splits_backward() ? back.split_backward_peak : 0);
    peak = std::max({peak, highest + ahead.forward_peak, highest + growth + backward_peak});
    live += length * growth;
    if (goes_forward) forwards += length;
    if (goes_backward) backwards += length;
  }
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
