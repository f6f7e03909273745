#include "schedule/step_time.h"

#include <algorithm>
#include <utility>

#include "graph/update.h"
#include "roofline/roofline.h"
#include "schedule/crowding.h"
#include "schedule/pipeline.h"

namespace shardline {
namespace {

StepPrices::Block price_block(const Layout& layout, const TransferPricer& pricer, const BlockSpec& spec,
                              const WeightTotals& weights, const BlockTime& time) {
  StepPrices::Block block{time};
  double each_forward = 0;
  double each_backward = 0;
  for (const WeightGroup& group : weights.groups) {
    for (const SyncStep& step : sync_steps(layout, spec, group.grid, group.state)) {
      const TransferPrice price =
          pricer.price({step.group, step.collective, ceil_div(group.elements, step.pieces), step.format});
      const bool early = step.moment == Moment::before_forward;
      if (step.each_micro_batch) {
        (early ? each_forward : each_backward) += price.seconds;
      } else {
        (early ? block.gather : block.reduce).add({price.seconds, price.nic_seconds}, 1);
      }
    }
  }
  const Overlaps overlaps(layout);
  const double backward = time.backward.total();
  block.time.forward.communicate(Axis::dp, overlaps.frequent_sync(each_forward, time.forward.total()));
  block.time.backward.communicate(Axis::dp, overlaps.frequent_sync(each_backward, backward));
  // Traffic that hides behind the whole of backward stretches its weight gradients as much as the rest.
  if (overlaps.sync && backward > 0) block.time.weight_gradients *= block.time.backward.total() / backward;
  return block;
}

/// One micro-batch's way through all chunks of a stage in one direction, with the step's traffic beside it.
class Round {
 public:
  /// `hops` is the number of sends in a row that each chunk's traffic meets; see `exposed_sync`.
  Round(const Overlaps& overlaps, double first_sync, double hops = 0)
      : first_sync_(first_sync), hops_(hops), overlap_(overlaps.step_sync(first_sync)) {}

  void add_chunk(const BusyTime& pass, double lag, double send_nic_seconds, const StepSync& sync) {
    if (period_ > 0) wave_ += hops_ * std::min(send_nic_seconds, sync.nic_seconds);
    busy_.add(pass, 1);
    period_ += pass.total() + lag;
    send_nic_seconds_ += send_nic_seconds;
    sync_.add(sync, 1);
    overlap_.add_chunk(sync.seconds, pass.total() + lag);
  }

  [[nodiscard]] const BusyTime& busy() const { return busy_; }

  /// What the step's gathers, or its reductions, add to the stage.
  [[nodiscard]] double exposed_sync() const {
    if (sync_.seconds == 0) return 0;
    const Overlapped rest = overlap_.traffic();
    const double crowding =
        sync_crowding(rest, send_nic_seconds_ / period_) * sync_.nic_seconds / sync_.seconds;
    // A stage starts a chunk's reduction as the last micro-batch leaves that chunk. So the reductions travel
    // up the pipeline with that micro-batch, and crowd every one of its sends, however soon they are over.
    return first_sync_ + rest.exposed() + std::max(crowding, wave_);
  }

 private:
  BusyTime busy_;
  double period_ = 0;  // with the time for which its sends are under way after the stage has moved on
  double send_nic_seconds_ = 0;
  StepSync sync_;
  double first_sync_;
  double hops_;
  double wave_ = 0;
  StepSyncOverlap overlap_;
};

class StepPricer {
 public:
  StepPricer(const Cluster& cluster, const Layout& layout, const ModelWeights& weights,
             const StepPrices& prices)
      : cluster_(cluster), layout_(layout), weights_(weights), prices_(prices), overlaps_(layout) {}

  StepTime price() {
    const PipelineSchedule& schedule = layout_.schedule;
    const std::size_t chunks = schedule.placement.chunks.index();
    passes_.reserve(schedule.placement.positions().index());
    StepTime step;
    double sync = 0;
    double lead = 0;  // by how much a stage finishes before the first
    std::pair<Reach, Reach> links;
    for (Count stage = 0; stage < layout_.plan.pp; ++stage) {
      const Stage& held = layout_.stages[stage.index()];
      const std::size_t first_chunk = passes_.size();
      const std::pair<Reach, Reach> previous_links = std::exchange(links, links_of(stage));
      if (held.like_previous && links == previous_links) {
        // It is as busy as the stage before, and has more time left for its gradients.
        for (std::size_t i = first_chunk - chunks; i < first_chunk; ++i) passes_.push_back(passes_[i]);
        lead += passes_[first_chunk].backward_lag + passes_[first_chunk].backward;
        continue;
      }
      const auto [forward, backward] = add_chunks(stage, links);
      BusyTime busy;
      busy.add(forward.busy(), schedule.micro_batches.real());
      busy.add(backward.busy(), schedule.micro_batches.real());
      if (busy.total() > step.busy.total()) {
        step.busy = busy;
        step.busiest_stage = stage;
      }
      lead += passes_[first_chunk].backward_lag;
      sync = std::max(sync, forward.exposed_sync() + std::max(0.0, backward.exposed_sync() - lead));
      lead += passes_[first_chunk].backward;
      const BlockGraph update = build_update(layout_, stage_state(held, weights_).updated);
      step.optimizer = std::max(step.optimizer, update_seconds(cluster_, layout_.framework, update));
    }
    if (layout_.plan.pp > 1)
      step.bubble = std::max(0.0, pipeline_seconds(schedule, passes_) - step.busy.total());
    step.busy.exposed[Axis::dp] += sync;
    step.busy.host += layout_.framework.step_overhead_ms * 1e-3;
    add_gradient_sums(step.busy);
    step.seconds = step.busy.total() + step.bubble + step.optimizer;
    return step;
  }

 private:
  /// To the next stage round the ring, and to the previous one.
  [[nodiscard]] std::pair<Reach, Reach> links_of(Count stage) const {
    const Count last = layout_.plan.pp - 1;
    const PipelineLinks& links = prices_.pricer.links();
    return {links.reach(stage, stage == last ? 0 : stage + 1),
            links.reach(stage, stage == 0 ? last : stage - 1)};
  }

  /// Appends the stage's chunks to `passes_`, and returns its forward and its backward round.
  std::pair<Round, Round> add_chunks(Count stage, std::pair<Reach, Reach> links) {
    const PipelineSchedule& schedule = layout_.schedule;
    const Stage& held = layout_.stages[stage.index()];
    const StepPrices::Block* first = held.blocks.empty() ? nullptr : &prices_.blocks[held.blocks.front().id];
    Round forward(overlaps_, first != nullptr ? first->gather.seconds : 0);
    // With more micro-batches in a group than stages, a late one holds nobody up.
    const bool waves = overlaps_.sync && schedule.group() <= layout_.plan.pp;
    Round backward(overlaps_, first != nullptr ? first->reduce.seconds : 0,
                   waves ? layout_.plan.pp.real() : 0);
    const double handover = layout_.framework.handover_us * 1e-6;
    // Sends cross where a stage has two neighbours behind its NICs, and they alternate their passes.
    const double crosses = layout_.plan.pp > 2 && overlaps_.sends ? overlaps_.alternating() : 0;
    const double both_ways = crosses > 0 ? std::min(prices_.sends[links.first].nic_seconds,
                                                    prices_.sends[links.second].nic_seconds)
                                         : 0;
    for (Count index = 0; index < schedule.placement.chunks; ++index) {
      StepPrices::Block chunk;
      for (const BlockRun run : held.chunks[index.index()])
        chunk.add(prices_.blocks[run.id], run.count.real());
      // Adds the send that ends a pass, and returns its lag.
      const auto finish = [&](Phase phase, BusyTime& pass, double other_pass, const StepSync& sync,
                              Round& round) {
        const std::optional<Hop> hop = schedule.placement.receiver(stage, index, phase);
        if (!hop) {
          round.add_chunk(pass, 0, 0, sync);
          return 0.0;
        }
        const TransferPrice& price = prices_.sends[hop->onward ? links.first : links.second];
        const double crossing =
            both_ways > 0 ? crossing_send_delay(both_ways, pass.total() + other_pass + both_ways) : 0;
        const Overlapped send = overlaps_.send(price.seconds + crosses * crossing, pass.total(), other_pass);
        const double delay = overlaps_.sender_delay(send, handover);
 pass.exposed[Axis::pp] += delay - handover;
        pass.host += handover;
        pass.exposed[Axis::tp] += prices_.boundary_gather;
        const double lag = std::max(0.0, send.seconds - delay);
        round.add_chunk(pass, lag, overlaps_.sends ? price.nic_seconds : 0, sync);
        return lag;
      };
      BlockTime& time = chunk.time;
      const double bare_forward = time.forward.total();
      const double forward_lag =
          finish(Phase::forward, time.forward, time.backward.total(), chunk.gather, forward);
      const double backward_lag =
          finish(Phase::backward, time.backward, bare_forward, chunk.reduce, backward);
      const double later = schedule.splits_backward ? time.weight_gradients : 0;
      passes_.push_back(
          {time.forward.total(), time.backward.total() - later, later, forward_lag, backward_lag});
    }
    return {forward, backward};
  }

  /// The first stage finishes last, so its sums are the ones that the step waits for.
  void add_gradient_sums(BusyTime& busy) const {
    for (const Part part : all_of_enum<Part>()) {
      if (const auto sum = tp_gradient_sum(layout_, layout_.stages.front(), weights_, part))
        busy.exposed[Axis::tp] += prices_.pricer.seconds(*sum);
    }
    if (const auto sum = embedding_gradient_sum(layout_, 0))
      busy.exposed[Axis::pp] += prices_.pricer.seconds(*sum);
  }

  const Cluster& cluster_;
  const Layout& layout_;
  const ModelWeights& weights_;
  const StepPrices& prices_;
  Overlaps overlaps_;
  std::vector<PassSeconds> passes_;
};

}  // namespace

StepPrices::StepPrices(const Cluster& cluster, const Layout& layout, const ModelWeights& weights,
                       const ModelTimes& times)
    : pricer(cluster, layout) {
  blocks.reserve(times.size());
  for (BlockId id = 0; id < times.size(); ++id)
    blocks.push_back(price_block(layout, pricer, layout.blocks[id], weights[id], times[id]));
  if (layout.plan.pp == 1) return;
  const Boundary boundary = chunk_boundary(layout);
  for (const Reach reach : all_of_enum<Reach>()) sends[reach] = pricer.send_price(boundary.send, reach);
  boundary_gather = boundary.gather ? pricer.seconds(*boundary.gather) : 0;
}

std::vector<StepPart> step_parts(const StepTime& step) {
  const auto& exposed = step.busy.exposed;
  return {{"compute", "compute", step.busy.compute},        {"tp", "exposed tp traffic", exposed[Axis::tp]},
          {"pp", "exposed pp traffic", exposed[Axis::pp]},  {"dp", "exposed dp traffic", exposed[Axis::dp]},
          {"cp", "exposed cp traffic", exposed[Axis::cp]},  {"ep", "exposed ep traffic", exposed[Axis::ep]},
          {"host", "waiting for the host", step.busy.host}, {"bubble", "pipeline bubble", step.bubble},
          {"optimizer", "optimizer", step.optimizer}};
}

StepTime step_time(const Cluster& cluster, const Layout& layout, const ModelWeights& weights,
                   const StepPrices& prices) {
  return StepPricer(cluster, layout, weights, prices).price();
}

}  // namespace shardline
