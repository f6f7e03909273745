#include "simulate/matrix.h"

#include <map>

#include "base/format.h"
#include "fabric/route.h"

namespace shardline {
namespace {

constexpr std::size_t kMaxEntries = 1U << 22U;

std::optional<std::pair<Count, Count>> ends_of(const Fabric& fabric, const RankFlow& flow, Grain grain) {
  if (grain == Grain::rank) return std::pair(flow.from, flow.to);
  if (grain == Grain::node) return std::pair(fabric.node_of(flow.from), fabric.node_of(flow.to));
  const FabricPath path =
      route(fabric, flow.from, flow.to, 0);  // the hash chooses only among spines and cores
  return path.over_nics ? std::optional(std::pair(path.from_leaf, path.to_leaf)) : std::nullopt;
}

}  // namespace

std::vector<MatrixEntry> traffic_matrix(const Simulation& simulation, Grain grain) {
  const Layout& layout = simulation.layout;
  const Program program = make_program(ideal_cluster(simulation.cluster), layout, measure_footprint(layout));

  std::map<std::pair<Count, Count>, EnumMap<Axis, double>> pairs;
  for (ChannelId id = 0; id < program.book.channels.size(); ++id) {
    const Channel channel = program.book.channels[id];
    const auto bytes = [&](Count stage) { return program.stages[stage.index()].travelling[id].value_or(0); };
    const auto is_used = [&](Count stage) { return bytes(stage) > 0; };
    for_each_communicator(layout, simulation.fabric, channel, is_used, [&](const Communicator& communicator) {
      const double per_rank = bytes(stage_of(layout, communicator.members.front()));
      for (const RankFlow& flow : communicator.flows) {
        if (const auto ends = ends_of(simulation.fabric, flow, grain))
          pairs[*ends][axis_of(channel.group)] += per_rank * flow.share;
      }
      if (pairs.size() > kMaxEntries)
        refuse("the matrix by {} has more than {} entries: use a coarser one", name_of(grain), kMaxEntries);
    });
  }
  std::vector<MatrixEntry> entries;
  entries.reserve(pairs.size());
  for (const auto& [ends, sums] : pairs) entries.push_back({ends.first, ends.second, sums});
  return entries;
}

}  // namespace shardline
