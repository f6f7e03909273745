#include "sweep/bounds.h"

namespace shardline {

BlockTime mean_stage_time(const Layout& layout, const std::vector<Stage>& stages, const ModelTimes& times) {
  const double share = layout.schedule.micro_batches.real() / layout.plan.pp.real();
  BlockTime mean;
  for (const Stage& stage : stages) {
    for (const BlockRun run : stage.blocks) mean.add(times[run.id], run.count.real() * share);
  }
  return mean;
}

double least_pipeline_seconds(const Layout& layout, const std::vector<Stage>& stages,
                              const ModelTimes& times) {
  const auto seconds = [&](const std::vector<BlockRun>& runs) {
    double sum = 0;
    for (const BlockRun run : runs) sum += run.count.real() * times[run.id].total();
    return sum;
  };
  // Weight gradients that are put off can fill a stage's wait for the others.
  const bool waits = layout.schedule.looped && !layout.schedule.splits_backward;
  double least = 0;
  double way = 0;  // of one micro-batch through the stages before, there and back
  double own = 0;
  double first_chunk = 0;
  for (const Stage& stage : stages) {
    if (!stage.like_previous) {
      own = layout.schedule.micro_batches.real() * seconds(stage.blocks);
      first_chunk = waits ? seconds(stage.chunks.front()) : 0;
    }
    least = std::max(least, way + own);
    way += first_chunk;
  }
  return least;
}

}  // namespace shardline
