#include "schedule/pricer.h"

#include <cmath>

namespace shardline {
namespace {

/// A token's `top_k` experts lie at random over the domains, or over the GPUs of a single one. It goes once
/// to each that is hit.
double distinct_share(const Placement& placement, Count top_k) {
  const Count domains = ceil_div(placement.ranks, placement.per_domain);
  const double targets = (domains > 1 ? domains : placement.ranks).real();
  return targets * (1 - std::pow(1 - 1 / targets, top_k.real())) / top_k.real();
}

}  // namespace

TransferPricer::TransferPricer(const Cluster& cluster, const Layout& layout) : cluster_(cluster) {
  const Framework& framework = layout.framework;
  for (const Group group : all_of_enum<Group>()) {
    if (layout.size(group) == 1) continue;
    const auto place = group == Group::pp ? place_pipeline_link : place_group;
    const Placement& placement = placements_[group] = place(cluster, layout.grid[group], layout.plan.gpus);
    stretches_[group] =
        placement.per_domain == placement.ranks ? framework.nvlink_stretch : framework.nic_stretch;
  }
  send_stretch_ = framework.send_stretch;
  if (layout.model.moe && dispatches_once(layout.plan))
    dispatched_share_ = distinct_share(placements_[Group::ep], layout.model.moe->top_k);
}

CollectivePrice TransferPricer::price(const Transfer& transfer) const {
  const double payload = transfer.payload_bytes().real() * transfer.skew * travelling_share(transfer);
  return choose_algorithm(cluster_, {transfer.collective, payload, placements_[transfer.group]});
}

Algorithm TransferPricer::algorithm(const Transfer& transfer) const { return price(transfer).algorithm; }

double TransferPricer::seconds(const Transfer& transfer) const {
  const bool handover = transfer.group == Group::pp && transfer.collective == Collective::send_recv;
  return (handover ? send_stretch_ : stretches_[transfer.group]) * transfer.calls.real() *
         price(transfer).seconds();
}

}  // namespace shardline
