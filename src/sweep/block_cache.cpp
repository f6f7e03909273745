#include "sweep/block_cache.h"

#include <utility>

namespace shardline {

void BlockCache::refresh(const Cluster& cluster, const Layout& layout, const std::vector<Stage>& stages) {
  Source source{
      .cluster = &cluster, .plan = block_plan(layout.plan), .overlaps_experts = Overlaps(layout).experts};
  for (const Group group : all_of_enum<Group>()) {
    const bool within_blocks = axis_of(group) != Axis::dp && axis_of(group) != Axis::pp;
    if (within_blocks && layout.size(group) > 1) source.groups[group] = layout.grid[group];
  }
  const std::size_t blocks = layout.blocks.size();
  if (source != source_) {
    source_ = std::move(source);
    graph_.assign(blocks, {});
    activations_.resize(blocks);
    loads_.resize(blocks);
    times_.resize(blocks);
  }
  const bool copies = last_stage_copies_embedding(layout);
  if (std::exchange(head_copies_embedding_, copies) != copies) graph_[layout.blocks.head()] = {};

  for (const Stage& stage : stages) {
    for (const BlockRun run : stage.blocks) {
      BlockGraph& block = graph_[run.id];
      if (!block.ops.empty()) continue;
      block = build_block(layout, layout.blocks[run.id]);
      activations_[run.id] = block_activations(block);
      loads_[run.id] = allocator_load(block);
      times_[run.id] = block_time(cluster, layout, TransferPricer(cluster, layout), block);
    }
  }
}

}  // namespace shardline
