#include "traffic/links.h"

#include "parallel/crossing.h"

namespace shardline {

std::vector<LinkBytes> split_over_links(const Layout& layout, Count stage,
                                        const std::vector<TrafficRow>& rows, Count domain) {
  EnumMap<Group, std::optional<Crossing>> rings;
  EnumMap<Group, std::optional<Crossing>> all_pairs;
  const auto crossing_of = [&](const TrafficRow& row) {
    if (row.group == Group::pp) return stage_crossing(layout, stage, row.peer_stage, domain);
    std::optional<Crossing>& known =
        (row.collective == Collective::all_to_all ? all_pairs : rings)[row.group];
    if (!known) known = group_crossing(layout, stage, row.group, row.collective, domain);
    return *known;
  };
  std::vector<LinkBytes> split;
  for (const TrafficRow& row : rows) {
    const Crossing crossing = crossing_of(row);
    const WideCount sent = row.sent_bytes.wide() * layout.gpus_per_stage().wide();
    split.push_back({sent, sent / crossing.links.wide() * crossing.crossing.wide()});
  }
  return split;
}

}  // namespace shardline
