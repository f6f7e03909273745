#include "simulate/cheapest.h"

#include <cmath>
#include <functional>

namespace shardline {
namespace {

constexpr double kSpeedStep = 1.01;

/// The lowest of the levels from `least` to `most` that keeps the limit, if `most` does. The level below it
/// was tried and does not, so the answer stands even where ECMP makes the time uneven.
std::optional<FabricSetting> lowest_level(Count least, Count most, double limit,
                                          const std::function<FabricSetting(Count)>& try_level) {
  FabricSetting best = try_level(most);
  Count good = most;
  if (best.seconds > limit) return {};
  for (Count bad = least - 1; good - bad > 1;) {
    const Count middle = bad + floor_div(good - bad, 2);
    const FabricSetting tried = try_level(middle);
    (tried.seconds <= limit ? good : bad) = middle;
    if (tried.seconds <= limit) best = tried;
  }
  best.is_last = good == least;
  return best;
}

/// To three digits, so that the number in the report is the one that was tried.
double three_digits(double value) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - 2);
  return unit < 1 ? std::round(value / unit) / std::round(1 / unit) : std::round(value / unit) * unit;
}

}  // namespace

CheapestFabric cheapest_fabric(const Simulation& simulation, double within) {
  const Layout& layout = simulation.layout;
  const Scenario given{layout.model, simulation.cluster, layout.framework, layout.plan};
  CheapestFabric result{within, simulation.ideal_seconds * (1 + within)};
  const double limit = result.limit_seconds * (1 + 1e-9);

  const auto level_of = [](double factor) {
    return Count{std::lround(std::log(factor) / std::log(kSpeedStep))};
  };
  const bool kept = simulation.seconds <= limit;
  result.least_nic_speed = lowest_level(
      kept ? level_of(kSlowestNics) : 1, kept ? 0 : level_of(kFastestNics), limit, [&](Count level) {
        if (level == 0) return FabricSetting{given.cluster.node_gbit_per_s, simulation.seconds};
        Scenario tried = given;
        tried.cluster.node_gbit_per_s =
            three_digits(given.cluster.node_gbit_per_s * std::pow(kSpeedStep, level.real()));
        return FabricSetting{tried.cluster.node_gbit_per_s, simulated_seconds(tried)};
      });

  const FabricShape& shape = simulation.fabric.shape;
  for (const Tier tier : {Tier::leaf_spine, Tier::spine_core}) {
    for (const double speed : simulation.fabric.cables[tier].speeds) result.uplinks_have_faults |= speed != 1;
  }
  if (shape.leaf_uplinks == 0 || result.uplinks_have_faults) return result;
  result.most_oversubscription = lowest_level(1, shape.leaf_downlinks(), limit, [&](Count uplinks) {
    Scenario tried = given;
    tried.cluster.nodes_per_leaf = shape.nodes_per_leaf;
    tried.cluster.oversubscription = shape.leaf_downlinks().real() / uplinks.real();
    return FabricSetting{tried.cluster.oversubscription, simulated_seconds(tried)};
  });
  return result;
}

}  // namespace shardline
