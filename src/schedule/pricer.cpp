#include "schedule/pricer.h"

#include <algorithm>

#include "parallel/routing.h"

namespace shardline {
namespace {

/// A token goes once to each domain that has any of its experts, or to each such GPU of a single domain.
double distinct_share(const Placement& placement, const Moe& moe) {
  const Count domains = ceil_div(placement.ranks, placement.per_domain);
  const Count targets = domains > 1 ? domains : placement.ranks;
  return targets.real() * chance_of_visit(moe, targets) / moe.top_k.real();
}

}  // namespace

TransferPricer::TransferPricer(const Cluster& cluster, const Layout& layout)
    : cluster_(cluster),
      links_(cluster, layout.grid[Group::pp], layout.plan.gpus, rack_grain(cluster, layout.plan)),
      send_stretch_(layout.framework.send_stretch) {
  const Framework& framework = layout.framework;
  const Count grain = rack_grain(cluster, layout.plan);
  for (const Group group : all_of_enum<Group>()) {
    if (layout.size(group) == 1) continue;
    // The only collective along the pipeline joins its two ends.
    const Placement& placement = placements_[group] =
        group == Group::pp ? links_.placement(links_.reach(0, layout.plan.pp - 1))
                           : place_group(cluster, layout.grid[group], layout.plan.gpus, grain);
    stretches_[group] =
        placement.per_domain == placement.ranks ? framework.nvlink_stretch : framework.nic_stretch;
  }
  // DeepEP has kernels of its own, so NCCL's stretches say nothing of it.
  double& experts = stretches_[Group::ep];
  experts =
      dispatches_once(layout.plan) ? framework.dispatch_stretch : experts * framework.all_to_all_stretch;
  if (layout.model.moe && dispatches_once(layout.plan))
    dispatched_share_ = distinct_share(placements_[Group::ep], *layout.model.moe);
}

TransferPrice TransferPricer::price(const Transfer& transfer) const {
  return price(transfer, placements_[transfer.group], stretches_[transfer.group]);
}

TransferPrice TransferPricer::price(const Transfer& transfer, const Placement& placement,
                                    double stretch) const {
  const double payload = transfer.payload_bytes().real() * transfer.skew * travelling_share(transfer);
  const CollectivePrice call = choose_algorithm(cluster_, {transfer.collective, payload, placement});
  const double times = stretch * transfer.calls.real();
  return {call.algorithm, times * call.seconds(), times * call.nic_seconds, times * call.nvlink_seconds,
          std::max(1.0, stretch / link_share(call.algorithm))};
}

}  // namespace shardline
