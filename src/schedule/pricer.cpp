#include "schedule/pricer.h"

namespace shardline {

TransferPricer::TransferPricer(const Cluster& cluster, const Layout& layout)
    : cluster_(cluster), stretch_(layout.framework.collective_stretch) {
  for (const Group group : all_of_enum<Group>()) {
    if (layout.size(group) == 1) continue;
    const auto place = group == Group::pp ? place_pipeline_link : place_group;
    placements_[group] = place(cluster, layout.grid[group], layout.plan.gpus);
  }
}

double TransferPricer::seconds(const Transfer& transfer) const {
  const double payload = transfer.payload_bytes().real() * transfer.skew;
  return stretch_ * transfer.calls.real() *
         collective_seconds(cluster_, transfer.collective, payload, placements_[transfer.group]);
}

}  // namespace shardline
