#include "memory/stage_memory.h"

#include <algorithm>

#include "base/units.h"
#include "graph/update.h"
#include "memory/in_flight.h"

namespace shardline {
namespace {

/// PyTorch keeps a cuBLAS workspace for the forward thread and one for autograd's: 32 MiB each from Hopper
/// on.
constexpr std::int64_t kWorkspaceBytes = 64 * kMiB;

/// Gathered weights, whole and dummy gradients, and workspaces.
Count buffer_bytes(const Layout& layout, const Stage& stage, const ModelWeights& weights,
                   const TrainingState& all) {
  Count root = 0;
  Count largest_layer = 0;
  Count largest_gradient = 0;
  Count distinct_matrices = 0;
  for (const BlockRun run : stage.blocks) {
    const WeightTotals& block = weights[run.id];
    largest_gradient = std::max(largest_gradient, block.state.whole_gradient_bytes);
    if (layout.blocks[run.id].is_root()) {
      root += block.state.working_bytes;
    } else {
      largest_layer = std::max(largest_layer, block.state.working_bytes);
      distinct_matrices = std::max(distinct_matrices, block.distinct_matrices);
    }
  }
  const Sharding sharding = sharding_of(layout);
  Count bytes = kWorkspaceBytes;
  if (layout.framework.dummy_gradients && layout.fuses(Fusion::gradient_accumulation))
    bytes += bytes_of(layout.value_dtype, distinct_matrices);
  // Weights that come and go hold two layers' room: the one in use and the one that is prefetched.
  const bool come_and_go = sharding.frees_after_forward || all.host_bytes > 0;
  bytes += come_and_go ? std::min(all.working_bytes, root + 2 * largest_layer) : all.working_bytes;
  return bytes + (sharding.each_micro_batch ? largest_gradient : all.whole_gradient_bytes);
}

Count unallocated_bytes(const Framework& framework, const Stage& stage, const ModelLoads& loads,
                        Count short_lived) {
  AllocatorLoad load;
  for (const BlockRun run : stage.blocks) {
    load.largest_tensor = std::max(load.largest_tensor, loads[run.id].largest_tensor);
    load.tp_buffers += run.count * loads[run.id].tp_buffers;
  }
  return scale_up(short_lived, framework.allocator_slack) +
         scale_up(load.largest_tensor, framework.allocator_holes) +
         scale_up(load.tp_buffers, framework.allocator_stream_holds);
}

}  // namespace

Count StageMemory::during_passes(Count live_activations, bool backward_has_begun) const {
  const Count changing = gradients_replace_activations
                             ? std::max(live_activations, backward_has_begun ? gradients : 0)
                             : live_activations + gradients;
  return weights + optimizer + buffers + changing;
}

PassMemory pass_memory(const Layout& layout, Count index, const Stage& stage,
                       const ModelActivations& activations, const ModelLoads& loads) {
  std::vector<ActivationBytes> chunks;
  chunks.reserve(stage.chunks.size());
  for (const Chunk& chunk : stage.chunks) {
    ActivationBytes& sum = chunks.emplace_back();
    for (const BlockRun run : chunk) sum.append(activations[run.id], run.count);
  }
  const Count peak = peak_activations(layout.schedule, index, chunks);
  return {peak, unallocated_bytes(layout.framework, stage, loads, peak)};
}

StageMemory state_memory(const Layout& layout, const Stage& stage, const ModelWeights& weights) {
  const TrainingState state = stage_state(stage, weights);
  StageMemory memory{.weights = state.weight_bytes,
                     .gradients = state.gradient_bytes,
                     .optimizer = state.optimizer_bytes,

                     .buffers = buffer_bytes(layout, stage, weights, state),
                     .in_update = state.gradient_bytes,
                     .host = state.host_bytes,
                     .gradients_replace_activations =
                         layout.framework.frees_gradients && layout.schedule.micro_batches == 1};
  const BlockGraph update = build_update(layout, state.updated);
  for (const Tensor& temporary : update.tensors) memory.in_update += temporary.bytes();
  return with_passes(memory, {});
}

StageMemory with_passes(StageMemory memory, const PassMemory& passes) {
  memory.activations = passes.activations;
  memory.peak = std::max(memory.during_passes(passes.activations, true), memory.during_update());
  // The blocks of freed gradients stay in the pool of the stream that reduced them.
  const Count pooled =
      memory.weights + memory.optimizer + memory.gradients + memory.activations + memory.buffers;
  memory.reserved = std::max(memory.peak, pooled) + passes.unallocated;
  return memory;
}

Count usable_bytes(const Cluster& cluster) { return (cluster.memory_mib - cluster.runtime_mib) * kMiB; }

}  // namespace shardline
