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

  /// What a call takes, and the share of its bytes that travel: `dispatch_once` merges some.
  [[nodiscard]] Algorithm algorithm(const Transfer& transfer) const;
  [[nodiscard]] double travelling_share(const Transfer& transfer) const {
    return transfer.group == Group::ep ? dispatched_share_ : 1;
  }

 private:
  [[nodiscard]] CollectivePrice price(const Transfer& transfer) const;
  const Cluster& cluster_;
  double dispatched_share_ = 1;  // of the rows, those that travel
  double send_stretch_ = 1;
  EnumMap<Group, double> stretches_;
  EnumMap<Group, Placement> placements_;
};

}  // namespace shardline
