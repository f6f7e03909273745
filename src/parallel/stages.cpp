#include "parallel/stages.h"

#include <algorithm>
#include <numeric>

#include "base/format.h"
#include "parallel/divisors.h"

namespace shardline {
namespace {

std::string chunks_text(const Plan& plan) {
  return plan.vpp == 1 ? fmt::format("pp={}", plan.pp) : fmt::format("pp={} x vpp={}", plan.pp, plan.vpp);
}

[[noreturn]] void refuse_uneven(const Plan& plan, const std::string& what, Count slots) {
  const bool blame_vpp = divides(plan.pp, slots);
  const Count better =
      blame_vpp ? nearest_divisor(exact_div(slots, plan.pp), plan.vpp) : nearest_divisor(slots, plan.pp);
  refuse("plan: {} do not divide over {}: use {}={}, or split=balanced", what, chunks_text(plan),
         blame_vpp ? "vpp" : "pp", better);
}

/// The chunks that get one layer less are the last, which also has the head, and then the first ones, which
/// hold the most micro-batches.
std::vector<Count> balanced_counts(Count layers, Count chunks) {
  std::vector<Count> counts(chunks.index(), ceil_div(layers, chunks));
  const Count lighter = counts.front() * chunks - layers;
  for (Count i = 0; i < lighter; ++i) counts[((i + chunks - 1) % chunks).index()] -= 1;
  return counts;
}

std::vector<Count> listed_counts(Count layers, const Plan& plan) {
  const std::vector<Count>& counts = plan.split.layers;
  if (count_of(counts) != plan.pp * plan.vpp) {
    refuse("plan.split: the list has {} entries, but {} needs {}, one per chunk in the model's order",
           counts.size(), chunks_text(plan), plan.pp * plan.vpp);
  }
  const Count sum = std::accumulate(counts.begin(), counts.end(), Count{});
  if (sum != layers) refuse("plan.split: the list adds up to {} layers, but the model has {}", sum, layers);
  return counts;
}

void append(Chunk& chunk, BlockId id, Count count) {
  if (chunk.empty() || chunk.back().id != id) chunk.push_back({id, 0});
  chunk.back().count += count;
}

void add_to_totals(std::vector<BlockRun>& totals, BlockRun run) {
  const auto same = std::find_if(totals.begin(), totals.end(), [&](BlockRun t) { return t.id == run.id; });
  if (same == totals.end()) {
    totals.push_back(run);
  } else {
    same->count += run.count;
  }
}

}  // namespace

std::vector<Count> layers_per_chunk(Count layers, const Plan& plan) {
  if (!plan.split.layers.empty()) return listed_counts(layers, plan);
  const Count chunks = plan.pp * plan.vpp;
  if (chunks > layers + 2) {
    refuse("plan: {} layers, the embedding and the head cannot fill the {} chunks of {}: lower pp or vpp",
           layers, chunks, chunks_text(plan));
  }
  if (plan.split.rule == SplitRule::embedding_as_layer) {
    if (!divides(chunks, layers + 2)) {
      refuse_uneven(plan, fmt::format("{} layers, the embedding and the loss", layers), layers + 2);
    }
    std::vector<Count> counts(chunks.index(), exact_div(layers + 2, chunks));
    counts.front() -= 1;
    counts.back() -= 1;
    return counts;
  }
  if (plan.split.rule == SplitRule::even && !divides(chunks, layers)) {
    refuse_uneven(plan, fmt::format("{} layers", layers), layers);
  }
  return balanced_counts(layers, chunks);
}

std::vector<Stage> assign_stages(const Model& model, const BlockTable& blocks, const Plan& plan,
                                 const ChunkPlacement& placement) {
  const bool recomputes = plan.recompute != Recompute::none;
  const std::vector<Count> counts = layers_per_chunk(model.layers, plan);
  std::vector<Stage> stages(plan.pp.index());
  Count layer = 0;
  for (std::size_t position = 0; position < counts.size(); ++position) {
    Stage& stage = stages[placement.stage_at(static_cast<std::int64_t>(position)).index()];
    Chunk& chunk = stage.chunks.emplace_back();
    if (position == 0) append(chunk, BlockTable::embedding(), 1);
    for (Count i = 0; i < counts[position]; ++i, ++layer) {
      const bool recomputed = recomputes && (plan.recompute_layers == 0 || i < plan.recompute_layers);
      append(chunk, blocks.layer(layer, recomputed), 1);
    }
    if (position + 1 == counts.size()) {
      if (model.mtp_layers > 0) append(chunk, blocks.mtp(recomputes), model.mtp_layers);
      append(chunk, blocks.head(), 1);
    }
    stage.layers += counts[position];
    for (const BlockRun run : chunk) add_to_totals(stage.blocks, run);
  }
  for (std::size_t i = 2; i + 1 < stages.size(); ++i)
    stages[i].like_previous = stages[i].chunks == stages[i - 1].chunks;
  return stages;
}

std::vector<BlockId> pass_blocks(const Stage& stage, const Action& pass) {
  std::vector<BlockId> blocks;
  for (const BlockRun run : stage.chunks[pass.chunk.index()])
    blocks.insert(blocks.end(), run.count.index(), run.id);
  if (pass.phase != Phase::forward) std::reverse(blocks.begin(), blocks.end());
  return blocks;
}

}  // namespace shardline
