#include "parallel/stage_passes.h"

#include <algorithm>

namespace shardline {

std::vector<StagePass> stage_passes(const PipelineOrder& order, Count stage) {
  const bool splits = order.schedule == Schedule::zero_bubble;
  std::vector<StagePass> passes;
  const auto add = [&](Phase phase, Count index) {
    const bool forward = phase == Phase::forward;
    StagePass pass{phase, order.micro_batch(index),
                   forward ? order.forward_chunk(index) : order.backward_chunk(index)};
    const Count depth = pass.chunk * order.stages + stage;
    const bool has_earlier = depth > 0 && phase != Phase::weight_gradients;
    const bool has_later = depth + 1 < order.stages * order.chunks && phase != Phase::weight_gradients;
    pass.receives = forward ? has_earlier : has_later;
    pass.sends = forward ? has_later : has_earlier;
    pass.first = forward && pass.micro_batch == 0;
    pass.last = pass.micro_batch + 1 == order.micro_batches &&
                phase == (splits ? Phase::weight_gradients : Phase::backward);
    passes.push_back(pass);
  };
  Count forwards = 0;
  Count weight_passes = 0;
  for (Count backwards = 0; backwards < order.passes();) {
    for (; forwards < order.passes() && forwards - backwards <= order.warmup(stage); ++forwards)
      add(Phase::forward, forwards);
    add(Phase::backward, backwards);
    ++backwards;
    const Count due = backwards == order.passes() ? backwards : backwards - order.deferred(stage);
    for (; splits && weight_passes < due; ++weight_passes) add(Phase::weight_gradients, weight_passes);
  }
  return passes;
}

std::vector<BlockKind> pass_blocks(const Stage& stage, const StagePass& pass) {
  std::vector<BlockKind> blocks;
  for (const BlockRun run : stage.chunks[pass.chunk.index()])
    blocks.insert(blocks.end(), run.count.index(), run.kind);
  if (pass.phase != Phase::forward) std::reverse(blocks.begin(), blocks.end());
  return blocks;
}

}  // namespace shardline
