#pragma once

#include "graph/graph.h"
#include "network/collective_time.h"

namespace shardline {

/// Turns a layout's transfers into seconds on a cluster.
class TransferPricer {
 public:
  TransferPricer(const Cluster& cluster, const Layout& layout);

  /// All of the transfer's calls, on the busiest GPU.
  [[nodiscard]] double seconds(const Transfer& transfer) const;

 private:
  const Cluster& cluster_;
  double dispatched_share_ = 1;  // of the rows, those that travel
  double send_stretch_ = 1;
  EnumMap<Group, double> stretches_;
  EnumMap<Group, Placement> placements_;
};

}  // namespace shardline
