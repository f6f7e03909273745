#include "simgrid_flows.h"

#include <simgrid/s4u.hpp>

namespace shardline {
namespace {

namespace sg = simgrid::s4u;
using HostPair = std::pair<sg::Host*, sg::Host*>;

/// Plain max-min sharing, without SimGrid's corrections for TCP.
void use_plain_sharing() {
  xbt_log_control_set("root.thresh:warning");
  for (const char* setting :
       {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:0", "maxmin/precision:1e-9"})
    sg::Engine::set_config(setting);
}

/// Each flow gets two hosts of its own, joined by its links.
std::vector<HostPair> add_zone(const sg::NetZone* root, const std::string& name, const FlowCase& flows) {
  sg::NetZone* const zone = sg::create_full_zone(name)->set_parent(root);
  std::vector<const sg::Link*> links;
  for (const double capacity : flows.capacities)
    links.push_back(zone->create_link(name + "-link" + std::to_string(links.size()), capacity)->seal());
  std::vector<HostPair> hosts;
  for (std::size_t i = 0; i < flows.flows.size(); ++i) {
    const std::string prefix = name + "-" + std::to_string(i);
    hosts.emplace_back(zone->create_host(prefix + "-from", 1.0)->seal(),
                       zone->create_host(prefix + "-to", 1.0)->seal());
  }
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    std::vector<sg::LinkInRoute> path;
    for (const LinkUse& use : flows.flows[i].uses) path.emplace_back(links[use.link]);
    zone->add_route(hosts[i].first->get_netpoint(), hosts[i].second->get_netpoint(), nullptr, nullptr, path,
                    false);
  }
  zone->seal();
  return hosts;
}

}  // namespace

std::vector<std::vector<double>> simgrid_finish_times(const std::vector<FlowCase>& cases) {
  const sg::Engine engine("oracle");
  use_plain_sharing();
  sg::NetZone* const root = sg::create_full_zone("root");
  std::vector<std::vector<HostPair>> hosts;
  for (const FlowCase& flows : cases)
    hosts.push_back(add_zone(root, "case" + std::to_string(hosts.size()), flows));
  root->seal();
  std::vector<std::vector<double>> finishes(cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    finishes[i].resize(hosts[i].size());
    for (std::size_t j = 0; j < hosts[i].size(); ++j) {
      sg::Actor::create("sender", hosts[i][j].first, [&, i, j] {
        sg::this_actor::sleep_until(cases[i].flows[j].start);
        sg::Comm::sendto(hosts[i][j].first, hosts[i][j].second,
                         static_cast<std::uint64_t>(cases[i].flows[j].bytes));
        finishes[i][j] = sg::Engine::get_clock();
      });
    }
  }
  engine.run();
  return finishes;
}

double simgrid_rounds_seconds(const FlowCase& round, int rounds) {
  const sg::Engine engine("oracle");
  use_plain_sharing();
  sg::NetZone* const root = sg::create_full_zone("root");
  const std::vector<HostPair> hosts = add_zone(root, "ring", round);
  root->seal();
  const sg::BarrierPtr barrier = sg::Barrier::create(static_cast<unsigned>(hosts.size()));
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    sg::Actor::create("rank", hosts[i].first, [&, i] {
      for (int done = 0; done < rounds; ++done) {
        sg::Comm::sendto(hosts[i].first, hosts[i].second, static_cast<std::uint64_t>(round.flows[i].bytes));
        barrier->wait();
      }
    });
  }
  engine.run();
  return sg::Engine::get_clock();
}

}  // namespace shardline
