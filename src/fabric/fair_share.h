#pragma once

#include <limits>
#include <span>
#include <vector>

#include "fabric/link.h"

namespace shardline {

using FlowId = std::uint32_t;

/// Max-min fair rates for flows that come and go.
///
/// Rates are max-min fair exactly when each flow has a bottleneck: a full link on which no flow is faster.
/// After a change, only the flows that lost theirs are solved again, and more join them until all have one.
class FairShare {
 public:
  explicit FairShare(std::span<const double> capacities);

  /// A flow over these links, which must differ. It can be started and stopped any number of times.
  FlowId define(std::span<const LinkUse> uses);

  void start(FlowId flow);
  void stop(FlowId flow);  ///< only after a `settle` that followed its start

  /// Brings the rates up to date, and returns the flows whose rate may have changed.
  std::span<const FlowId> settle();

  [[nodiscard]] double rate(FlowId flow) const { return flows_[flow].rate; }
  /// The highest share of the link's capacity that was ever in use.
  [[nodiscard]] double peak_load(LinkId link) const { return links_[link].peak / links_[link].capacity; }

 private:
  static constexpr std::uint32_t kNone = std::numeric_limits<std::uint32_t>::max();

  struct Link {
    double capacity = 0;
    double load = 0;
    double peak = 0;
    double rising_weight = 0;  ///< of the flows whose rate the filling has not yet fixed
    std::uint32_t rising = 0;
    std::uint32_t limited = 0;  ///< flows that have their bottleneck here
    std::uint32_t flows = 0;
    std::uint32_t first_use = kNone;

    [[nodiscard]] double fair_rate() const { return (capacity - load) / rising_weight; }
  };
  /// The uses of a link by running flows form a list, so that starts and stops allocate nothing.
  struct Use {
    LinkId link = 0;
    FlowId flow = 0;
    std::uint32_t previous = kNone;
    std::uint32_t next = kNone;
    double weight = 0;
  };
  struct Flow {
    std::uint32_t first_use = 0;
    std::uint32_t end_use = 0;
    LinkId bottleneck = kNone;
    bool open = false;  ///< it is being solved
    double rate = 0;
  };

  [[nodiscard]] std::span<Use> uses_of(const Flow& flow) {
    return std::span(uses_).subspan(flow.first_use, flow.end_use - flow.first_use);
  }
  void for_flows_on(LinkId link, const auto& visit) {
    for (std::uint32_t use = links_[link].first_use; use != kNone; use = uses_[use].next)
      visit(uses_[use].flow, flows_[uses_[use].flow]);
  }
  void open(FlowId flow);
  void lift_open_flows();
  void fill();
  LinkId tightest_link(const Flow& flow);
  void fix_rising_flows(LinkId bottleneck, double rate);
  void open_unfair_flows(LinkId id);
  void make_room();

  std::vector<Link> links_;
  std::vector<Flow> flows_;
  std::vector<Use> uses_;
  std::vector<FlowId> open_;
  std::vector<FlowId> crowded_;  // open, and slower than is fair
  std::vector<FlowId> settled_;
  std::vector<LinkId> freed_;
  std::vector<LinkId> touched_;
  std::vector<std::pair<double, FlowId>> by_fair_rate_;
};

}  // namespace shardline
