#include "memory/block_memory.h"

#include <algorithm>
#include <numeric>

namespace shardline {
namespace {

/// Ops `[first, last]` during which a tensor holds memory of its own.
struct Life {
  std::size_t first = 0;
  std::size_t last = 0;
};

std::vector<Life> tensor_lives(const BlockGraph& block) {
  std::vector<Life> lives(block.tensors.size());
  if (block.output_gradient) lives[*block.output_gradient] = {block.first_backward, block.first_backward};
  if (block.output) lives[*block.output].last = block.first_backward - 1;
  for (std::size_t step = 0; step < block.ops.size(); ++step) {
    for (const TensorId id : block.ops[step].inputs) lives[id].last = std::max(lives[id].last, step);
    for (const TensorId id : block.ops[step].outputs) lives[id] = {step, std::max(lives[id].last, step)};
  }
  if (block.input_gradient) lives[*block.input_gradient].last = block.ops.size() - 1;
  return lives;
}

/// Bytes of an op's inputs that its outputs take over.
Count bytes_taken_over(const BlockGraph& block, const std::vector<Life>& lives, std::size_t step) {
  const Op& op = block.ops[step];
  const bool cuts_views = std::holds_alternative<Free>(op.work) && !op.outputs.empty();
  if (op.reuse == Reuse::none && !cuts_views) return 0;
  return lives[op.inputs.front()].last == step ? block.tensors[op.inputs.front()].bytes() : 0;
}

}  // namespace

void ActivationBytes::append(const ActivationBytes& block, Count count) {
  const Count before_last = saved + (count - 1) * block.saved;
  forward_peak = std::max(forward_peak, before_last + block.forward_peak);
  backward_peak = std::max(backward_peak, before_last + block.backward_peak);
  saved = before_last + block.saved;
  for_weight_gradients += count * block.for_weight_gradients;
}

ActivationBytes block_activations(const BlockGraph& block) {
  const std::vector<Life> lives = tensor_lives(block);
  ActivationBytes result;
  std::vector<Count> change(block.ops.size() + 1);
  for (std::size_t id = 0; id < lives.size(); ++id) {
    const Count bytes = block.tensors[id].bytes();
    change[lives[id].first] += bytes;
    change[lives[id].last + 1] -= bytes;
    if (lives[id].first < block.first_backward && lives[id].last >= block.first_backward)
      result.saved += bytes;
  }
  std::vector<bool> held(block.tensors.size());
  Count live = 0;
  for (std::size_t step = 0; step < block.ops.size(); ++step) {
    live += change[step];
    Count& peak = step < block.first_backward ? result.forward_peak : result.backward_peak;
    peak = std::max(peak, live - bytes_taken_over(block, lives, step));
    if (block.ops[step].pass != Pass::weight_gradient || !block.ops[step].is_product()) continue;
    for (const TensorId id : block.ops[step].inputs) {
      if (!held[id]) result.for_weight_gradients += block.tensors[id].bytes();
      held[id] = true;
    }
  }
  return result;
}

}  // namespace shardline
