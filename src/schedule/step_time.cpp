#include "schedule/step_time.h"

#include <algorithm>

#include "roofline/roofline.h"
#include "schedule/pipeline.h"

namespace shardline {
namespace {

/// Data-parallel seconds of one block.
struct SyncSeconds {
  double each_forward = 0;
  double each_backward = 0;
  double step_gather = 0;
  double step_reduce = 0;
};

SyncSeconds sync_seconds(const Layout& layout, const TransferPricer& pricer, BlockKind kind,
                         const WeightTotals& weights) {
  SyncSeconds sync;
  for (const Grid grid : all_of_enum<Grid>()) {
    if (weights.by_grid[grid] == 0) continue;
    for (const SyncStep& step : sync_steps(layout, grid, kind)) {
      const bool early = step.moment == Moment::before_forward;
      double& often = early ? sync.each_forward : sync.each_backward;
      double& once = early ? sync.step_gather : sync.step_reduce;
      (step.each_micro_batch ? often : once) += pricer.seconds(
          {step.group, step.collective, ceil_div(weights.by_grid[grid], step.pieces), step.dtype});
    }
  }
  return sync;
}

class StepPricer {
 public:
  StepPricer(const Cluster& cluster, const Layout& layout, const TransferPricer& pricer,
             const ModelWeights& weights, const ModelTimes& times)
      : cluster_(cluster), layout_(layout), pricer_(pricer), weights_(weights), times_(times) {
    for (const BlockKind kind : all_of_enum<BlockKind>()) {
      if (weights[kind].whole() == 0) continue;
      syncs_[kind] = sync_seconds(layout, pricer, kind, weights[kind]);
      expose_sync(times_[kind].forward, syncs_[kind].each_forward);
      expose_sync(times_[kind].backward, syncs_[kind].each_backward);
    }
    const Boundary boundary = chunk_boundary(layout);
    send_ = pricer.seconds(boundary.send);
    gather_ = boundary.gather ? pricer.seconds(*boundary.gather) : 0;
  }

  StepTime price() {
    passes_.reserve((layout_.plan.pp * layout_.plan.vpp).index());
    StepTime step;
    double sync = 0;
    double lead = 0;  // by how much a stage finishes before the first
    for (Count stage = 0; stage < layout_.plan.pp; ++stage) {
      const std::size_t first_chunk = passes_.size();
      if (layout_.stages[stage.index()].like_previous) {
        // It is as busy as the stage before, and has more time left for its gradients.
        for (std::size_t i = first_chunk - layout_.plan.vpp.index(); i < first_chunk; ++i)
          passes_.push_back(passes_[i]);
        lead += passes_[first_chunk].backward;
        continue;
      }
      const BlockTime round = add_chunks(stage);
      BusyTime busy;
      busy.add(round.forward, layout_.order.micro_batches.real());
      busy.add(round.backward, layout_.order.micro_batches.real());
      if (busy.total() > step.busy.total()) {
        step.busy = busy;
        step.busiest_stage = stage;
      }
      sync = std::max(sync, exposed_step_sync(stage, round, lead));
      lead += passes_[first_chunk].backward;
      const Op optimizer = optimizer_op(layout_, layout_.stages[stage.index()], weights_);
      step.optimizer =
          std::max(step.optimizer, optimizer_time(cluster_, layout_.framework, optimizer).seconds);
    }
    if (layout_.plan.pp > 1) {
      step.bubble = std::max(0.0, folded_pipeline_seconds(layout_.order, passes_) - step.busy.total());
    }
    step.busy.exposed[Axis::dp] += sync;
    step.busy.host += layout_.framework.step_overhead_ms * 1e-3;
    add_gradient_sums(step.busy);
    step.seconds = step.busy.total() + step.bubble + step.optimizer;
    return step;
  }

 private:
  /// A block's weights are fetched, and its gradients reduced, while its neighbour runs.
  void expose_sync(BusyTime& pass, double seconds) const {
    pass.communicate(Axis::dp, seconds, layout_.plan.dp_overlap ? pass.total() : 0,
                     layout_.framework.overlap_cost);
  }

  void expose_send(BusyTime& pass) const {
    pass.communicate(Axis::pp, send_, overlaps_sends(layout_) ? pass.total() : 0,
                     layout_.framework.overlap_cost);
    pass.host += layout_.framework.handover_us * 1e-6;
    pass.exposed[Axis::tp] += gather_;
  }

  /// Appends the stage's chunks to `passes_`, and returns their sum.
  BlockTime add_chunks(Count stage) {
    const Plan& plan = layout_.plan;
    BlockTime round;
    Count depth = stage;
    for (const Chunk& chunk : layout_.stages[stage.index()].chunks) {
      BlockTime time;
      for (const BlockRun run : chunk) time.add(times_[run.kind], run.count.real());
      if (depth + 1 < plan.pp * plan.vpp) expose_send(time.forward);
      if (depth > 0) expose_send(time.backward);
      const double later = plan.schedule == Schedule::zero_bubble ? time.weight_gradients : 0;
      passes_.push_back({time.forward.total(), time.backward.total() - later, later});
      round.add(time, 1);
      depth += plan.pp;
    }
    return round;
  }

  /// Once-per-step gathers hide behind the first forward passes and reductions behind the last backward ones,
  /// except those of the block at the very end. `lead` is idle time at the end of the step.
  [[nodiscard]] double exposed_step_sync(Count stage, const BlockTime& round, double lead) const {
    const std::vector<BlockRun>& blocks = layout_.stages[stage.index()].blocks;
    double gather = 0;
    double reduce = 0;
    for (const BlockRun run : blocks) {
      gather += run.count.real() * syncs_[run.kind].step_gather;
      reduce += run.count.real() * syncs_[run.kind].step_reduce;
    }
    if (layout_.plan.dp_overlap && !blocks.empty()) {
      const double rounds = layout_.order.rounds_beside_sync();
      const SyncSeconds& first = syncs_[blocks.front().kind];
      const double saving = 1 - layout_.framework.overlap_cost;
      gather -= saving * std::min(gather - first.step_gather, rounds * round.forward.total());
      reduce -= saving * std::min(reduce - first.step_reduce, rounds * round.backward.total());
    }
    return gather + std::max(0.0, reduce - lead);
  }

  /// The first stage finishes last, so its sums are the ones that the step waits for.
  void add_gradient_sums(BusyTime& busy) const {
    for (const Part part : all_of_enum<Part>()) {
      if (const auto sum = tp_gradient_sum(layout_, layout_.stages.front(), weights_, part)) {
        busy.exposed[Axis::tp] += pricer_.seconds(*sum);
      }
    }
    if (const auto sum = embedding_gradient_sum(layout_, 0)) busy.exposed[Axis::pp] += pricer_.seconds(*sum);
  }

  const Cluster& cluster_;
  const Layout& layout_;
  const TransferPricer& pricer_;
  const ModelWeights& weights_;
  ModelTimes times_;
  EnumMap<BlockKind, SyncSeconds> syncs_;
  double send_ = 0;
  double gather_ = 0;
  std::vector<PassSeconds> passes_;
};

}  // namespace

std::vector<StepPart> step_parts(const StepTime& step) {
  const auto& exposed = step.busy.exposed;
  return {{"compute", "compute", step.busy.compute},        {"tp", "exposed tp traffic", exposed[Axis::tp]},
          {"pp", "exposed pp traffic", exposed[Axis::pp]},  {"dp", "exposed dp traffic", exposed[Axis::dp]},
          {"cp", "exposed cp traffic", exposed[Axis::cp]},  {"ep", "exposed ep traffic", exposed[Axis::ep]},
          {"host", "waiting for the host", step.busy.host}, {"bubble", "pipeline bubble", step.bubble},
          {"optimizer", "optimizer", step.optimizer}};
}

StepTime step_time(const Cluster& cluster, const Layout& layout, const TransferPricer& pricer,
                   const ModelWeights& weights, const ModelTimes& times) {
  return StepPricer(cluster, layout, pricer, weights, times).price();
}

}  // namespace shardline
