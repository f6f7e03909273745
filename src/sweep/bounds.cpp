#include "sweep/bounds.h"

namespace shardline {

namespace {

/// Of the whole pipeline, both ways.
double sends_per_micro_batch(const ChunkPlacement& placement) {
  const Count turns = placement.order == ChunkOrder::v_shaped ? placement.chunks - 1 : 0;
  return placement.stages == 1 ? 0 : 2 * (placement.positions() - 1 - turns).real();
}

}  // namespace

double stage_seconds(const std::vector<BlockRun>& runs, const ModelTimes& times) {
  double sum = 0;
  for (const BlockRun run : runs) sum += run.count.real() * times[run.id].total();
  return sum;
}

double least_mean_seconds(const Layout& layout, double whole_model_seconds) {
  const double handovers =
      sends_per_micro_batch(layout.schedule.placement) * layout.framework.handover_us * 1e-6;
  return (whole_model_seconds + handovers) * layout.schedule.micro_batches.real() / layout.plan.pp.real() +
         layout.framework.step_overhead_ms * 1e-3;
}

double least_pipeline_seconds(const Layout& layout, const std::vector<Stage>& stages,
                              const ModelTimes& times) {
  // Weight gradients that are put off can fill a stage's wait for the others.
  const bool waits = layout.schedule.looped && !layout.schedule.splits_backward;
  double least = 0;
  double way = 0;  // of one micro-batch through the stages before, there and back
  double own = 0;
  double first_chunk = 0;
  for (const Stage& stage : stages) {
    if (!stage.like_previous) {
      own = layout.schedule.micro_batches.real() * stage_seconds(stage.blocks, times);
      first_chunk = waits ? stage_seconds(stage.chunks.front(), times) : 0;
    }
    least = std::max(least, way + own);
    way += first_chunk;
  }
  return least + layout.framework.step_overhead_ms * 1e-3;
}

double least_bytes(const Layout& layout, const Stage& whole, const ModelWeights& weights,
                   const Blocks& plain) {
  Count activations = plain.activations[layout.blocks.head()].backward_peak;
  for (const BlockRun run : whole.blocks) {
    const BlockGraph& block = plain.graph[run.id];
    if (layout.blocks[run.id].role == BlockRole::layer && block.input)
      activations += run.count * block.tensors[*block.input].bytes();
  }
  return floor_div(with_passes(state_memory(layout, whole, weights), {activations}).reserved, layout.plan.pp)
      .real();
}

double least_sent_over_nics(const Cluster& cluster, const Layout& layout) {
  if (layout.plan.pp == 1 || layout.grid[Group::pp].inner.stride < cluster.nvlink_domain) return 0;
  return sends_per_micro_batch(layout.schedule.placement) * layout.schedule.micro_batches.real() *
         layout.gpus_per_stage().real() * chunk_boundary(layout).send.payload_bytes().real();
}

}  // namespace shardline
