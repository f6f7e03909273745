#include "network/placement.h"

#include <algorithm>
#include <numeric>

#include "base/format.h"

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

/// A group that does not end where a domain does leaves a few members in the last.
Count fewest_within(const GroupShape& shape, Count span, Count gpus, Count most) {
  const Count length = shape.inner.size * shape.inner.stride;
  if (length <= span || divides(span, length)) return most;
  const Count rest = length == gpus ? length % span : Count{std::gcd(length.value(), span.value())};
  return std::clamp<Count>(floor_div(rest, shape.inner.stride), 1, most);
}

}  // namespace

Placement place_group(const Cluster& cluster, const GroupShape& shape, Count gpus) {
  const Count domain = domain_in_use(cluster, gpus);
  const Count per_domain = members_within(shape, domain, gpus);
  const Count leaf = cluster.nodes_per_leaf == 0 ? gpus : cluster.nodes_per_leaf * cluster.gpus_per_node;
  return {shape.size(), per_domain, std::max(per_domain, members_within(shape, leaf, gpus)),
          fewest_within(shape, domain, gpus, per_domain)};
}

Placement place_pipeline_link(const Cluster& cluster, const GroupShape& pipeline, Count gpus) {
  const Placement all = place_group(cluster, pipeline, gpus);
  return {2, all.per_domain == all.ranks ? 2 : 1, all.per_leaf == all.ranks ? 2 : 1};
}

Placement place_on_nodes(const Cluster& cluster, Count ranks, Count nodes) {
  if (!divides(nodes, ranks) || ranks > nodes * cluster.gpus_per_node) {
    refuse("{} ranks do not spread evenly over {} nodes of {} GPUs: change --nodes", ranks, nodes,
           cluster.gpus_per_node);
  }
  const Count per_node = exact_div(ranks, nodes);
  const Count domain = domain_in_use(cluster, nodes * cluster.gpus_per_node);
  const Count per_domain =
      std::min(ranks, domain < cluster.gpus_per_node ? std::min(domain, per_node)
                                                     : floor_div(domain, cluster.gpus_per_node) * per_node);
  const Count per_leaf =
      cluster.nodes_per_leaf == 0 ? ranks : std::min(ranks, cluster.nodes_per_leaf * per_node);
  return {ranks, per_domain, std::max(per_domain, per_leaf)};
}

}  // namespace shardline
