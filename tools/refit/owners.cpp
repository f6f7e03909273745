#include "owners.h"

#include <algorithm>

namespace shardline {
namespace {

/// Where some GPUs of a die really differ from the others.
struct Difference {
  std::string_view owner;
  std::vector<std::string_view> presets;
  std::vector<std::string_view> keys;
};

const std::vector<Difference>& differences() {
  static const std::vector<Difference> all{
      // Its peak is stated for a higher clock, of which its power holds less.
      {"the GB200 board", {"gb200", "gb300"}, {"throttling", "attention_efficiency"}},
      // More four-bit units, and exponentials twice as fast.
      {"Blackwell Ultra", {"b300", "gb300"}, {"fp4_speed", "softmax_flops"}},
  };
  return all;
}

}  // namespace

std::string owner_of(const Cluster& cluster, FitLevel level, std::string_view key) {
  if (level == FitLevel::nic) return "RDMA networks";
  if (level == FitLevel::nvlink) {
    if (cluster.mesh) return cluster.die.starts_with("cdna") ? "Infinity Fabric" : "hopper";
    return cluster.die == "hopper-h20" ? "hopper" : cluster.die;
  }
  for (const Difference& difference : differences()) {
    if (std::ranges::count(difference.presets, cluster.name) > 0 && std::ranges::count(difference.keys, key) > 0)
      return std::string(difference.owner);
  }
  return cluster.die;
}

}  // namespace shardline
