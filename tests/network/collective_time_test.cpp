#include "network/collective_time.h"

#include "support/check.h"

namespace shardline {
namespace {

/// 100 GB/s inside a node of 8, 10 GB/s per NIC, and no latency.
Cluster plain_fabric() {
  return {.gpus_per_node = 8, .nvlink_domain = 8, .nvlink_gb_per_s = 100, .node_gbit_per_s = 640};
}

double seconds_per_gigabyte(const Cluster& cluster, Collective collective, Extent members) {
  return collective_seconds(cluster, collective, 1e9, place_group(cluster, {members, {}}, 256));
}

}  // namespace

TEST_CASE("a collective runs at the speed of its slowest link") {
  Cluster cluster = plain_fabric();
  CHECK(seconds_per_gigabyte(cluster, Collective::all_reduce, {8, 1}) == near(2 * 7.0 / 8 / 100));
  CHECK(seconds_per_gigabyte(cluster, Collective::all_gather, {32, 8}) == near(31.0 / 32 / 10));
  CHECK(seconds_per_gigabyte(cluster, Collective::all_gather, {64, 4}) == near(63.0 / 64 / 20));
  CHECK(seconds_per_gigabyte(cluster, Collective::all_to_all, {16, 1}) == near(0.5 / 10));
  cluster.nodes_per_leaf = 2;
  cluster.oversubscription = 8;
  CHECK(seconds_per_gigabyte(cluster, Collective::all_gather, {32, 8}) == near(31.0 / 32 / (2 * 10.0 / 8)));
}

TEST_CASE("a job takes equal segments of its racks") {
  const Cluster racks{.gpus_per_node = 4, .nvlink_domain = 72};
  CHECK(domain_in_use(racks, 256) == 64);
  CHECK(domain_in_use(racks, 144) == 72);
  CHECK(domain_in_use(plain_fabric(), 12) == 8);
}

}  // namespace shardline
