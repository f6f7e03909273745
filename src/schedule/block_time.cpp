#include "schedule/block_time.h"

#include <algorithm>

#include "roofline/roofline.h"

namespace shardline {
namespace {

/// The nearest product of the same pass direction after, or before, the op at `position`.
std::optional<std::size_t> partner_of(const BlockGraph& block, std::size_t position, Overlap overlap) {
  if (overlap == Overlap::none) return {};
  const bool forward = position < block.first_backward;
  const std::size_t begin = forward ? 0 : block.first_backward;
  const std::size_t end = forward ? block.first_backward : block.ops.size();
  if (overlap == Overlap::drains_previous) {
    for (std::size_t i = position; i-- > begin;) {
      if (block.ops[i].is_product()) return i;
    }
  } else {
    for (std::size_t i = position; i < end; ++i) {
      if (block.ops[i].is_product()) return i;
    }
  }
  return {};
}

/// Another micro-batch's kernels, going the other way, run while this one's tokens travel.
void overlap_expert_traffic(BlockTime& time) {
  double& forward = time.forward.exposed[Axis::ep];
  double& backward = time.backward.exposed[Axis::ep];
  if (forward + backward == 0) return;
  const double left =
      std::max(0.0, 1 - (time.forward.compute + time.backward.compute) / (forward + backward));
  forward *= left;
  backward *= left;
}

}  // namespace

BlockTime block_time(const Cluster& cluster, const Layout& layout, const TransferPricer& pricer,
                     const BlockGraph& block) {
  BlockTime time;
  const auto pass_of = [&](std::size_t i) -> BusyTime& {
    return i < block.first_backward ? time.forward : time.backward;
  };
  std::vector<double> cover(block.ops.size());  // kernel time that hides no collective yet
  for (std::size_t i = 0; i < block.ops.size(); ++i) {
    cover[i] = kernel_time(cluster, block.ops[i]).seconds;
    pass_of(i).compute += cover[i];
    if (block.ops[i].pass == Pass::weight_gradient) time.weight_gradients += cover[i];
  }
  for (std::size_t i = 0; i < block.ops.size(); ++i) {
    const auto* transfer = std::get_if<Transfer>(&block.ops[i].work);
    if (transfer == nullptr) continue;
    double exposed = pricer.seconds(*transfer);
    if (const auto partner = partner_of(block, i, transfer->overlap)) {
      // In a pipelined pair the product's first or last piece has nothing beside it.
      const double ranks = layout.size(transfer->group).real();
      const double share = transfer->overlap == Overlap::beside_next ? 1 : (ranks - 1) / ranks;
      const double hidden = std::min(exposed, share * cover[*partner]);
      cover[*partner] -= hidden;
      exposed -= hidden;
    }
    pass_of(i).exposed[axis_of(transfer->group)] += exposed;
  }
  if (layout.plan.ep_overlap && layout.order.micro_batches > 1) overlap_expert_traffic(time);
  return time;
}

}  // namespace shardline
