#pragma once

#include "simulate/simulate.h"

namespace shardline {

enum class Grain : std::uint8_t { rank, node, leaf };
constexpr auto names_of(Grain /*tag*/) { return name_list("rank", "node", "leaf"); }

struct MatrixEntry {
  Count from;
  Count to;
  EnumMap<Axis, double> bytes;
};

/// The bytes that travel between each pair in one step, ordered by sender and receiver; pairs without any are
/// left out. Nodes and leaves have the cluster's numbers. By leaf, only what crosses a NIC counts.
std::vector<MatrixEntry> traffic_matrix(const Simulation& simulation, Grain grain);

}  // namespace shardline
