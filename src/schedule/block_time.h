#pragma once

#include <algorithm>

#include "schedule/pricer.h"

namespace shardline {

/// Seconds on a GPU, by what fills them.
struct BusyTime {
  double compute = 0;
  double host = 0;                ///< the GPU waits for the host to issue work
  EnumMap<Axis, double> exposed;  ///< communication that no kernel hides

  [[nodiscard]] double total() const {
    double sum = compute + host;
    for (const double seconds : exposed.values) sum += seconds;
    return sum;
  }

  /// Adds communication of which up to `cover` seconds run beside kernels. Those lose `overlap_cost` of that
  /// time, and the loss counts as exposed. Returns the seconds of cover that it used.
  double communicate(Axis axis, double seconds, double cover, double overlap_cost) {
    const double hidden = std::min(seconds, cover);
    exposed[axis] += seconds - hidden * (1 - overlap_cost);
    return hidden;
  }

  void add(const BusyTime& other, double times) {
    compute += times * other.compute;
    host += times * other.host;
    for (std::size_t i = 0; i < exposed.values.size(); ++i)
      exposed.values[i] += times * other.exposed.values[i];
  }
};

/// One micro-batch in one block or chunk.
struct BlockTime {
  BusyTime forward;
  BusyTime backward;            ///< with recompute and the weight gradients
  double weight_gradients = 0;  ///< the share of `backward` that nothing waits for

  void add(const BlockTime& other, double times) {
    forward.add(other.forward, times);
    backward.add(other.backward, times);
    weight_gradients += times * other.weight_gradients;
  }
};

/// How one op of a block shares its time with another.
struct OpTime {
  double seconds = 0;
  double hidden = 0;                   ///< of those, with a collective and a kernel running together
  std::optional<std::size_t> partner;  ///< the product that a collective runs beside
  double cover = 0;                    ///< how long that could hide it
};

std::vector<OpTime> op_times(const Cluster& cluster, const Layout& layout, const TransferPricer& pricer,
                             const BlockGraph& block);

/// Expert traffic runs beside another micro-batch's kernels.
inline bool overlaps_experts(const Layout& layout) {
  return layout.plan.ep_overlap && layout.order.micro_batches > 1;
}

/// Runs a block's kernels in order, with each collective beside the product that its `overlap` names.
BlockTime block_time(const Cluster& cluster, const Layout& layout, const TransferPricer& pricer,
                     const BlockGraph& block);

}  // namespace shardline
