#include "network/collective_time.h"

#include <algorithm>
#include <numeric>

namespace shardline {
namespace {

/// Members of one extent within a run of `span` ranks.
Count members_within(Extent extent, Count span) {
  const Count length = extent.size * extent.stride;
  // A short group that does not tile the span is cut somewhere, and its slowest piece sets the pace.
  const Count room = length < span ? Count{std::gcd(length.value(), span.value())} : span;
  return std::clamp<Count>(floor_div(room, extent.stride), 1, extent.size);
}

Count members_within(const GroupShape& shape, Count span, Count gpus) {
  if (gpus <= span) return shape.size();
  const Count inner = members_within(shape.inner, span);
  return inner < shape.inner.size ? inner : inner * members_within(shape.outer, span);
}

}  // namespace

Placement place_group(const Cluster& cluster, const GroupShape& shape, Count gpus) {
  const Count per_domain = members_within(shape, domain_in_use(cluster, gpus), gpus);
  const Count leaf = cluster.nodes_per_leaf == 0 ? gpus : cluster.nodes_per_leaf * cluster.gpus_per_node;
  return {shape.size(), per_domain, std::max(per_domain, members_within(shape, leaf, gpus))};
}

Placement place_pipeline_link(const Cluster& cluster, const GroupShape& pipeline, Count gpus) {
  const Placement all = place_group(cluster, pipeline, gpus);
  return {2, all.per_domain == all.ranks ? 2 : 1, all.per_leaf == all.ranks ? 2 : 1};
}

double collective_seconds(const Cluster& cluster, Collective collective, double payload_bytes,
                          const Placement& placement) {
  if (placement.ranks == 1) return 0;
  const double ranks = placement.ranks.real();
  const double per_domain = placement.per_domain.real();
  const double per_leaf = placement.per_leaf.real();
  const double nvlink = cluster.nvlink_gb_per_s * 1e9 * cluster.nvlink_efficiency;
  const double nic =
      cluster.node_gbit_per_s * 1e9 / 8 / cluster.gpus_per_node.real() * cluster.nic_efficiency;
  const double uplink = nic / cluster.oversubscription;
  const bool one_domain = placement.per_domain == placement.ranks;
  const double hop_us = one_domain ? cluster.nvlink_latency_us : cluster.nic_latency_us;

  if (collective == Collective::all_to_all) {
    const double share = payload_bytes / ranks;
    return (cluster.collective_latency_us + hop_us) * 1e-6 +
           share *
               std::max({(per_domain - 1) / nvlink, (ranks - per_domain) / nic, (ranks - per_leaf) / uplink});
  }
  // A ring leaves a domain once, and its channels spread that over the NICs of all its members there.
  double bandwidth = placement.per_domain > 1 ? nvlink : nic;
  if (!one_domain) bandwidth = std::min(bandwidth, per_domain * nic);
  if (placement.per_leaf < placement.ranks) bandwidth = std::min(bandwidth, per_leaf * uplink);
  if (collective == Collective::send_recv) {
    return (cluster.collective_latency_us + hop_us) * 1e-6 + payload_bytes / bandwidth;
  }
  const double passes = collective == Collective::all_reduce ? 2 : 1;
  const double domains = ceil_div(placement.ranks, placement.per_domain).real();
  const double hops_us =
      (ranks - domains) * cluster.nvlink_latency_us + (domains - 1) * cluster.nic_latency_us;
  return (cluster.collective_latency_us + passes * hops_us) * 1e-6 +
         passes * payload_bytes * (ranks - 1) / ranks / bandwidth;
}

}  // namespace shardline
