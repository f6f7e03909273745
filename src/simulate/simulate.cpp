#include "simulate/simulate.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "base/units.h"
#include "estimate/estimate.h"
#include "estimate/split_by_cost.h"
#include "simulate/lone_streams.h"
#include "simulate/symmetry.h"

namespace shardline {
namespace {

/// Instructions over all teams that differ: about ten minutes.
constexpr double kMaxInstructions = 4e9;
constexpr double kNotableGap = 0.1;

/// The step on one fabric.
struct FabricRun {
  Wiring wiring;
  FoldedWiring folded;
  Execution execution;
};

class Simulator {
 public:
  Simulator(const Scenario& scenario, const SimulationOptions& options)
      : layout(lay_out(scenario)),
        fabric(fabric_for(scenario.cluster)),
        footprint(measure_footprint(layout)),
        program(make_program(ideal_cluster(scenario.cluster), layout, footprint)),
        options_(options) {
    if (options.watched_rank && *options.watched_rank >= layout.plan.gpus)
      refuse("there is no rank {}: the last is {}", *options.watched_rank, layout.plan.gpus - 1);
    Cluster ideal = ideal_cluster(scenario.cluster);
    ideal.fabric.topology = fabric.shape.topology;  // the default depends on the number of nodes
    ideal_wiring_ = wire_up(layout, program, fabric_for(ideal), options.watched_rank);
    paces_ = channel_paces(program, ideal_wiring_);
  }

  /// Once only.
  FabricRun run_ideal() { return run(std::move(ideal_wiring_)); }
  [[nodiscard]] FabricRun run_real() const {
    return run(wire_up(layout, program, fabric, options_.watched_rank));
  }

  const Layout layout;
  const Fabric fabric;
  const Footprint footprint;
  const Program program;

 private:
  /// A framework whose calls beat the timings of collectives alone gets that much more of NVLink.
  [[nodiscard]] Fabric fabric_for(Cluster cluster) const {
    cluster.nvlink_efficiency =
        std::min(1.0, cluster.nvlink_efficiency / std::min(1.0, layout.framework.nvlink_stretch));
    return make_fabric(cluster, layout.plan.gpus, rack_grain(cluster, layout.plan));
  }

  [[nodiscard]] FabricRun run(Wiring wiring) const {
    FoldedWiring folded = options_.use_shortcuts ? fold_symmetries(wiring) : fold_nothing(wiring);
    double instructions = 0;
    for (const Team& team : folded.wiring.teams)
      instructions += program.stages[team.stage].instructions.real();
    if (instructions > kMaxInstructions) {
      refuse(
          "this step has {:.3g} instructions on GPUs that differ, and {:.3g} can be simulated: lower "
          "global_batch, "
          "or use routing=spray with packed nodes",
          instructions, kMaxInstructions);
    }
    Execution execution = execute(
        program, folded.wiring, paces_,
        options_.use_shortcuts ? lone_streams(program.book, folded.wiring) : std::vector<EnumSet<Axis>>{});
    return {std::move(wiring), std::move(folded), std::move(execution)};
  }

  SimulationOptions options_;
  Wiring ideal_wiring_;
  Paces paces_;
};

/// What the critical path gained over the ideal run, scaled to the time that was lost.
Lateness share_out_loss(const Execution& real, const Lateness& ideal, double lost_seconds) {
  Lateness lost;
  for (const Axis axis : all_of_enum<Axis>())
    lost.axes[axis] = std::max(0.0, real.lateness.axes[axis] - ideal.axes[axis]);
  lost.slow_gpus = real.lateness.slow_gpus;
  const double rounding = 1e-9 * real.seconds;
  const double scale = lost_seconds > rounding && lost.total() > 0 ? lost_seconds / lost.total() : 0;
  for (double& seconds : lost.axes.values) seconds = seconds * scale > rounding ? seconds * scale : 0;
  lost.slow_gpus *= scale;
  return lost;
}

/// Fills in `bytes`, and returns those of each link.
std::vector<double> count_bytes(Simulation& result, const Program& program, const FabricRun& run) {
  std::vector<double> link_bytes(run.wiring.capacities.size());
  for (std::size_t i = 0; i < run.wiring.wires.size(); ++i) {
    const Wire& wire = run.wiring.wires[i];
    const Carried& carried = run.execution.carried[run.folded.wire_of[i]];
    AxisBytes& bytes = result.bytes[axis_of(program.book.channels[wire.channel].group)];
    bytes.sent += carried.by_ledger * wire.sent;
    bytes.saved += (carried.by_ledger - carried.travelled) * wire.sent;
    bytes.forwarded += carried.travelled * wire.forwarded;
    bytes.over_nics += carried.travelled * wire.over_nics;
    for (const LinkUse& use : wire.uses)
      link_bytes[use.link] += carried.travelled * wire.largest_flow * use.weight;
  }
  return link_bytes;
}

void add_loads(Simulation& result, const FabricRun& run, const std::vector<double>& link_bytes) {
  EnumMap<Tier, double> capacities;
  for (LinkId link = 0; link < link_bytes.size(); ++link) {
    if (link_bytes[link] == 0) continue;
    const double capacity = run.wiring.capacities[link];
    const LinkLoad load{link, result.fabric.tier_of(link), link_bytes[link],
                        link_bytes[link] / (capacity * result.seconds),
                        std::min(1.0, run.execution.peak_loads[run.folded.link_of[link]])};
    result.links.push_back(load);
    TierLoad& tier = result.tiers[load.tier];
    ++tier.links;
    tier.bytes += Fabric::way_of(link) == Way::up ? load.bytes : 0;
    tier.peak_load = std::max(tier.peak_load, load.peak_load);
    capacities[load.tier] += capacity;
  }
  for (const Tier tier : all_of_enum<Tier>()) {
    if (capacities[tier] > 0)
      result.tiers[tier].mean_load = 2 * result.tiers[tier].bytes / (capacities[tier] * result.seconds);
  }
  // Loads that differ only by rounding keep the order of their links.
  std::sort(result.links.begin(), result.links.end(), [](const LinkLoad& a, const LinkLoad& b) {
    return std::pair(static_cast<float>(a.mean_load), b.link) >
           std::pair(static_cast<float>(b.mean_load), a.link);
  });
}

void add_warnings(Simulation& result, const Footprint& footprint) {
  result.warnings = plan_warnings(ideal_cluster(result.cluster), result.layout);
  result.warnings.insert(result.warnings.end(), result.fabric.warnings.begin(), result.fabric.warnings.end());
  const double priced = price_step(ideal_cluster(result.cluster), result.layout, footprint).seconds;
  if (std::abs(result.ideal_seconds / priced - 1) > kNotableGap) {
    result.warnings.push_back(
        fmt::format("even on an ideal fabric this step takes {}, where `estimate` gives {}: that prices "
                    "collectives one by one, and the pipeline by a formula",
                    format_seconds(result.ideal_seconds), format_seconds(priced)));
  }
  if (footprint.reserved_bytes() > usable_bytes(result.cluster)) {
    result.warnings.push_back(
        fmt::format("the plan does not fit: it needs {} of {} per GPU; `estimate` has remedies",
                    format_bytes(footprint.reserved_bytes()), format_bytes(usable_bytes(result.cluster))));
  }
}

}  // namespace

Cluster ideal_cluster(Cluster cluster) {
  const FabricSpec& given = cluster.fabric;
  cluster.oversubscription = 1;
  cluster.fabric = FabricSpec{given.topology, given.nics_per_node, given.switch_ports};
  return cluster;
}

Simulation simulate(const Scenario& scenario, const SimulationOptions& options) {
  Simulator simulator(scenario, options);
  FabricRun run = simulator.run_ideal();
  Simulation result{
      .layout = simulator.layout,
      .cluster = scenario.cluster,
      .fabric = simulator.fabric,
      .ideal_seconds = run.execution.seconds,
      .estimated_seconds = price_step(scenario.cluster, simulator.layout, simulator.footprint).seconds};
  const Lateness ideal_lateness = run.execution.lateness;
  if (ideal_cluster(scenario.cluster) != scenario.cluster) {
    run = {};
    run = simulator.run_real();
  }
  result.seconds = run.execution.seconds;
  result.lost = share_out_loss(run.execution, ideal_lateness, result.seconds - result.ideal_seconds);
  add_loads(result, run, count_bytes(result, simulator.program, run));
  if (options.watched_rank)
    result.timeline = make_timeline(simulator.layout, simulator.footprint, simulator.program, run.execution);
  result.bandwidth = std::move(run.execution.bandwidth);
  add_warnings(result, simulator.footprint);
  result.warnings.insert(result.warnings.begin(), scenario.warnings.begin(), scenario.warnings.end());
  return result;
}

double simulated_seconds(const Scenario& scenario) {
  return Simulator(scenario, {.watched_rank = std::nullopt}).run_real().execution.seconds;
}

}  // namespace shardline
