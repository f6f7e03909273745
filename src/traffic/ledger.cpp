#include "traffic/ledger.h"

#include <algorithm>
#include <tuple>

namespace shardline {
namespace {

std::string_view noun_of(BlockKind kind) {
  if (is_root(kind)) return {};
  return kind == BlockKind::mtp ? "MTP layer" : "layer";
}

auto key_of(const TrafficRow& row) {
  return std::tuple(row.axis(), row.part, row.group, row.collective, row.peer_stage);
}

class Ledger {
 public:
  explicit Ledger(const Layout& layout) : layout_(layout) {}

  void add(const Transfer& transfer, Part part, TrafficTerm term, Count peer_stage = -1) {
    const Count ranks = transfer.group == Group::pp ? 2 : layout_.size(transfer.group);
    TrafficRow& row = find_row({transfer.group, transfer.collective, part, ranks, peer_stage});
    term.elements = transfer.elements;
    term.dtype = transfer.dtype;
    term.calls = transfer.calls;
    row.calls += term.total_calls();
    row.payload_bytes += term.total_calls() * transfer.payload_bytes();
    row.sent_bytes += term.total_calls() * sent_bytes(transfer.collective, ranks, term.elements, term.dtype);

    const auto alike = [&](const TrafficTerm& t) {
      return std::tie(t.elements, t.dtype, t.blocks, t.blocks_noun, t.repeats) ==
             std::tie(term.elements, term.dtype, term.blocks, term.blocks_noun, term.repeats);
    };
    if (const auto same = std::find_if(row.terms.begin(), row.terms.end(), alike); same != row.terms.end()) {
      same->calls += term.calls;
    } else {
      row.terms.push_back(std::move(term));
    }
  }

  std::vector<TrafficRow> take_rows() { return std::move(rows_); }

 private:
  TrafficRow& find_row(const TrafficRow& empty) {
    const auto place = std::lower_bound(rows_.begin(), rows_.end(), empty,
                                        [](const auto& a, const auto& b) { return key_of(a) < key_of(b); });
    return place != rows_.end() && key_of(*place) == key_of(empty) ? *place : *rows_.insert(place, empty);
  }

  const Layout& layout_;
  std::vector<TrafficRow> rows_;
};

void add_weight_traffic(Ledger& ledger, const Layout& layout, BlockRun run, const BlockGraph& block,
                        const WeightTotals& weights) {
  for (const Grid grid : all_of_enum<Grid>()) {
    if (weights.by_grid[grid] == 0) continue;
    for (const SyncStep& step : sync_steps(layout, grid, run.kind)) {
      for (const Part part : all_of_enum<Part>()) {
        const Count elements = ceil_div(weights.by_part[grid][part], step.pieces);
        if (elements == 0) continue;
        TrafficTerm term{.blocks = run.count,
                         .blocks_noun = noun_of(run.kind),
                         .repeats = step.each_micro_batch ? layout.order.micro_batches : 1,
                         .pieces = step.pieces};
        std::copy_if(block.weights.begin(), block.weights.end(), std::back_inserter(term.weights),
                     [&](const Weight& weight) { return weight.grid == grid && weight.part == part; });
        ledger.add({step.group, step.collective, elements, step.dtype}, part, std::move(term));
      }
    }
  }
}

void add_pipeline_traffic(Ledger& ledger, const Layout& layout, Count stage) {
  const Plan& plan = layout.plan;
  const Boundary boundary = chunk_boundary(layout);
  const auto add_direction = [&](Count chunks, Count peer) {
    if (chunks == 0) return;
    const TrafficTerm term{.blocks = chunks, .blocks_noun = "chunk", .repeats = layout.order.micro_batches};
    ledger.add(boundary.send, Part::pipeline, term, peer);
    // For each tensor that a stage sends one way, one comes back.
    if (boundary.gather) ledger.add(*boundary.gather, Part::pipeline, term);
  };
  add_direction(plan.vpp - (stage == plan.pp - 1 ? 1 : 0), (stage + 1) % plan.pp);
  add_direction(plan.vpp - (stage == 0 ? 1 : 0), (stage + plan.pp - 1) % plan.pp);
  if (const auto sum = embedding_gradient_sum(layout, stage)) {
    ledger.add(*sum, Part::embedding, {}, plan.pp - 1 - stage);
  }
}

}  // namespace

Count sent_bytes(Collective collective, Count ranks, Count elements, DType dtype) {
  if (collective == Collective::send_recv) return elements * width_of(dtype);
  const Count passes = collective == Collective::all_reduce ? 2 : 1;
  return passes * (ranks - 1) * ceil_div(elements, ranks) * width_of(dtype);
}

std::vector<TrafficRow> stage_ledger(const Layout& layout, const ModelGraph& graph,
                                     const ModelWeights& weights, Count stage) {
  Ledger ledger(layout);
  const Stage& held = layout.stages[stage.index()];
  for (const BlockRun run : held.blocks) {
    const TrafficTerm term{
        .blocks = run.count, .blocks_noun = noun_of(run.kind), .repeats = layout.order.micro_batches};
    for (const Op& op : graph[run.kind].ops) {
      if (const auto* transfer = std::get_if<Transfer>(&op.work)) ledger.add(*transfer, op.part, term);
    }
    add_weight_traffic(ledger, layout, run, graph[run.kind], weights[run.kind]);
  }
  for (const Part part : all_of_enum<Part>()) {
    if (const auto sum = tp_gradient_sum(layout, held, weights, part)) ledger.add(*sum, part, {});
  }
  add_pipeline_traffic(ledger, layout, stage);
  return ledger.take_rows();
}

}  // namespace shardline
