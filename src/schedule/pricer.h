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
  double stretch_;
  EnumMap<Group, Placement> placements_;
};

}  // namespace shardline
