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
      // Each board has a power limit of its own, and the superchips' peaks are stated for a higher clock.
      {"B300", {"b300"}, {"throttling"}},
      {"GB200", {"gb200"}, {"throttling"}},
      {"GB300", {"gb300"}, {"throttling"}},
      {"the superchips", {"gb200", "gb300"}, {"attention_efficiency"}},
      // Its tensor cores are held to a seventh of the die's rate, which everything else keeps up with.
      {"H20",
       {"h20"},
       {"matmul_efficiency", "fp8_speed", "small_tile_cost", "throttling", "attention_efficiency",
        "softmax_flops"}},
      // More four-bit units, and exponentials twice as fast.
      {"Blackwell Ultra", {"b300", "gb300"}, {"fp4_speed", "softmax_flops"}},
  };
  return all;
}

}  // namespace

std::string owner_of(const Cluster& cluster, FitLevel level, std::string_view key) {
  if (level == FitLevel::nic) return "RDMA networks";
  if (level == FitLevel::nvlink) return cluster.die.starts_with("cdna") ? "Infinity Fabric" : cluster.die;
  for (const Difference& difference : differences()) {
    if (std::ranges::count(difference.presets, cluster.name) > 0 &&
        std::ranges::count(difference.keys, key) > 0)
      return std::string(difference.owner);
  }
  return cluster.die;
}

}  // namespace shardline
