#include "fabric/fabric.h"

#include "base/format.h"
#include "fabric/faults.h"
#include "fabric/node_map.h"

namespace shardline {
namespace {

void lay_cables(Fabric& fabric, const Cluster& cluster) {
  const FabricShape& shape = fabric.shape;
  const auto lay = [&](Tier tier, Count owners, Count each, double bytes_per_second) {
    fabric.cables[tier] = {each, 1, bytes_per_second, std::vector<double>((owners * each).index(), 1)};
  };
  const Count nodes = count_of(fabric.nodes);
  const double nic = cluster.node_gbit_per_s * 1e9 / 8 / shape.nics_per_node.real() * cluster.nic_efficiency;
  lay(Tier::nvlink, nodes * cluster.gpus_per_node, 1,
      cluster.nvlink_gb_per_s * 1e9 * cluster.nvlink_efficiency);
  lay(Tier::nic, nodes, shape.nics_per_node, nic);
  lay(Tier::leaf_spine, shape.leaves(), shape.leaf_uplinks, nic * shape.leaf_uplink_speed);
  lay(Tier::spine_core, shape.spines(), shape.spine_uplinks, nic * shape.spine_uplink_speed);
  if (fabric.spec.routing == Routing::spray) {
    fabric.cables[Tier::leaf_spine].per_link = shape.leaf_uplinks;
    fabric.cables[Tier::spine_core].per_link = shape.leaf_uplinks * shape.spine_uplinks;
  }
}

void add_links(Fabric& fabric) {
  for (Cables& cables : fabric.cables.values) {
    cables.first_link = static_cast<LinkId>(fabric.capacities.size());
    double speed = 0;
    for (Count cable = 0; cable < count_of(cables.speeds); ++cable) {
      speed += cables.speeds[cable.index()];
      if (!divides(cables.per_link, cable + 1)) continue;
      fabric.capacities.insert(fabric.capacities.end(), enum_size<Way>, speed * cables.bytes_per_second);
      speed = 0;
    }
  }
}

void warn_of_idle_keys(Fabric& fabric, const Cluster& cluster) {
  const FabricSpec& spec = fabric.spec;
  const auto idle = [&](bool applies, std::string_view key, std::string_view reason) {
    if (applies) fabric.warnings.push_back(fmt::format("{} changes nothing here: {}", key, reason));
  };
  const bool ecmp = spec.routing == Routing::ecmp;
  const bool no_spine = fabric.shape.leaf_uplinks == 0;
  idle(cluster.oversubscription > 1 && no_spine, "oversubscription", "all nodes share their leaves");
  idle(ecmp && no_spine, "routing", "all nodes share their leaves");
  idle(spec.spine_oversubscription > 1 && fabric.shape.spine_uplinks == 0, "spine_oversubscription",
       "all nodes are in one pod; give nodes_per_pod");
  idle(spec.queue_pairs > 1 && !ecmp, "queue_pairs", "routing is not ecmp");
  idle(spec.seed != 0 && !ecmp && spec.placement != NodeChoice::scattered, "seed",
       "routing is not ecmp, and placement is not scattered");
}

}  // namespace

Tier Fabric::tier_of(LinkId link) const {
  Tier found = Tier::nvlink;
  for (const Tier tier : all_of_enum<Tier>()) {
    if (link >= cables[tier].first_link) found = tier;
  }
  return found;
}

std::string Fabric::name_of_link(LinkId link) const {
  const Tier tier = tier_of(link);
  const Cables& all = cables[tier];
  const Count cable = Count{(link - all.first_link) / 2} * all.per_link;
  const Count owner = floor_div(cable, all.per_owner);
  const std::string port = all.per_link == 1 ? fmt::format("{}", cable % all.per_owner) : "";
  if (tier == Tier::nvlink) return fmt::format("rank{}.nvlink", owner);
  if (tier == Tier::nic) return fmt::format("node{}.nic{}", nodes[owner.index()], port);
  if (tier == Tier::leaf_spine) return fmt::format("leaf{}.up{}", owner, port);
  if (all.per_link <= all.per_owner) return fmt::format("spine{}.up{}", owner, port);
  return fmt::format("spine{}-{}.up", owner, owner + shape.leaf_uplinks - 1);
}

Fabric make_fabric(const Cluster& cluster, Count gpus) {
  if (gpus > kMaxSimulatedGpus)
    refuse("{} GPUs are more than the {} that can be simulated: use estimate", gpus, kMaxSimulatedGpus);
  NodeMap map = place_job(cluster, gpus);
  Fabric fabric{.shape = make_shape(cluster, map.cluster_nodes),
                .spec = cluster.fabric,
                .gpus = gpus,
                .gpus_per_node = cluster.gpus_per_node,
                .nvlink_domain = cluster.nvlink_domain,
                .nodes = std::move(map.nodes),
                .gpu_speeds = std::vector<double>(gpus.index(), 1)};
  lay_cables(fabric, cluster);
  for (const FabricFault& fault : fabric.spec.faults) apply_fault(fabric, fault);
  add_links(fabric);
  warn_of_idle_keys(fabric, cluster);
  return fabric;
}

}  // namespace shardline
