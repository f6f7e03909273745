#include "memory/stage_memory.h"

#include <algorithm>

#include "base/units.h"
#include "memory/in_flight.h"

namespace shardline {
namespace {

/// PyTorch keeps a cuBLAS workspace for the forward thread and one for autograd's: 32 MiB each from Hopper
/// on.
constexpr std::int64_t kWorkspaceBytes = 64 * kMiB;

/// Elements of a stage's weights.
struct Held {
  Count whole;
  Count shard;
  Count root;
  Count largest_layer;
  Count largest_block;
  Count cast_to_fp8;
  Count distinct_matrices;  ///< the most in any one layer
};

Held held_by(const Stage& stage, const ModelWeights& weights) {
  Held held;
  for (const BlockRun run : stage.blocks) {
    const WeightTotals& block = weights[run.kind];
    held.whole += run.count * block.whole();
    held.shard += run.count * block.shard;
    held.cast_to_fp8 += run.count * block.cast_to_fp8;
    held.largest_block = std::max(held.largest_block, block.whole());
    if (is_root(run.kind)) {
      held.root += block.whole();
    } else {
      held.largest_layer = std::max(held.largest_layer, block.whole());
      held.distinct_matrices = std::max(held.distinct_matrices, block.distinct_matrices);
    }
  }
  return held;
}

Count buffer_bytes(const Layout& layout, const Sharding& sharding, const Held& held) {
  const Count value_width = width_of(layout.value_dtype);
  Count bytes = kWorkspaceBytes;
  if (layout.framework.dummy_gradients && layout.fuses(Fusion::gradient_accumulation))
    bytes += held.distinct_matrices * value_width;
  if (sharding.frees_after_forward) {
    bytes += std::min(held.whole, held.root + 2 * held.largest_layer) * value_width;  // in use and prefetched
  } else if (sharding.weights || (layout.framework.fp32_parameters && layout.value_dtype != DType::fp32)) {
    bytes += held.whole * value_width;
  }
  if (sharding.gradients) {
    bytes += (sharding.each_micro_batch ? held.largest_block : held.whole) * width_of(layout.grad_dtype);
  }
  return bytes;
}

/// Cached blocks that the allocator cannot hand out again when the peak comes.
Count unallocated_bytes(const Framework& framework, const Stage& stage, const ModelLoads& loads,
                        Count short_lived) {
  AllocatorLoad load;
  for (const BlockRun run : stage.blocks) {
    load.largest_tensor = std::max(load.largest_tensor, loads[run.kind].largest_tensor);
    load.tp_buffers += run.count * loads[run.kind].tp_buffers;
  }
  return scale_up(short_lived, framework.allocator_slack) +
         scale_up(load.largest_tensor, framework.allocator_holes) +
         scale_up(load.tp_buffers, framework.allocator_stream_holds);
}

}  // namespace

Count stage_activation_bytes(const Layout& layout, Count stage, const ModelActivations& activations) {
  std::vector<ActivationBytes> chunks;
  for (const Chunk& chunk : layout.stages[stage.index()].chunks) {
    ActivationBytes& sum = chunks.emplace_back();
    for (const BlockRun run : chunk) sum.append(activations[run.kind], run.count);
  }
  return peak_activations(layout.order, stage, chunks);
}

StageMemory stage_memory(const Layout& layout, Count stage, const ModelWeights& weights, Count activations,
                         const ModelLoads& loads) {
  const Framework& framework = layout.framework;
  const Sharding sharding = sharding_of(layout);
  const Held held = held_by(layout.stages[stage.index()], weights);
  const Count value_width = width_of(layout.value_dtype);
  const Count grad_width = width_of(layout.grad_dtype);

  StageMemory memory;
  memory.weights =
      (sharding.weights ? held.shard : held.whole) * (framework.fp32_parameters ? 4 : value_width);
  if (!sharding.weights) memory.weights += 2 * held.cast_to_fp8;  // cached for the step, with its transpose
  const bool two_gradients = framework.keeps_half_gradients && grad_width > value_width;
  memory.gradients =
      (sharding.gradients ? held.shard : held.whole) * (grad_width + (two_gradients ? value_width : 0));
  memory.optimizer = held.shard * optimizer_bytes_per_parameter(layout);
  memory.activations = activations;
  memory.buffers = buffer_bytes(layout, sharding, held);

  const bool alternate = gradients_replace_activations(layout);
  const Count in_passes = memory.buffers + (alternate ? std::max(memory.activations, memory.gradients)
                                                      : memory.activations + memory.gradients);
  memory.in_update = memory.gradients + (grad_width < 4 ? 4 * held.shard : 0);  // it needs them in fp32
  memory.peak = memory.weights + memory.optimizer + std::max(in_passes, memory.in_update);
  // The blocks of freed gradients stay in the pool of the stream that reduced them.
  const Count pooled =
      memory.weights + memory.optimizer + memory.gradients + memory.activations + memory.buffers;
  memory.reserved = std::max(memory.peak, pooled) +
                    unallocated_bytes(framework, layout.stages[stage.index()], loads, memory.activations);
  return memory;
}

Count usable_bytes(const Cluster& cluster) { return (cluster.memory_mib - cluster.runtime_mib) * kMiB; }

}  // namespace shardline
