#include "fabric/fair_share.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace shardline {
namespace {

/// Rates and loads this close count as equal. It is far above the rounding that running sums gather.
constexpr double kSame = 1 + 1e-10;

constexpr double kTicksPerCapacity = 0x1p40;

std::int64_t ticks_of(double share) { return std::llround(share * kTicksPerCapacity); }

}  // namespace

FairShare::FairShare(std::span<const double> capacities)
    : links_(capacities.size()), users_(capacities.size()), slack_(capacities.size(), ticks_of(kSame - 1)) {
  for (std::size_t i = 0; i < capacities.size(); ++i) links_[i].capacity = capacities[i];
}

FlowId FairShare::define(std::span<const LinkUse> uses) {
  const auto first = static_cast<std::uint32_t>(use_links_.size());
  const auto id = static_cast<FlowId>(flows_.size());
  double ceiling = std::numeric_limits<double>::infinity();
  for (const auto [link, weight] : uses) ceiling = std::min(ceiling, links_[link].capacity / weight);
  for (const auto [link, weight] : uses) {
    users_[link].push_back({id, weight});
    use_links_.push_back(link);
    use_demands_.push_back(ticks_of(weight * ceiling / links_[link].capacity));
    use_weights_.push_back(weight);
  }
  hot_.resize(use_links_.size());
  flows_.push_back({.first_use = first,
                    .end_hot = first,
                    .end_use = static_cast<std::uint32_t>(use_links_.size()),
                    .ceiling = ceiling});
  running_.push_back(0);
  return id;
}

void FairShare::start(FlowId flow) {
  const std::span<const LinkId> links = use_links_;
  const std::span<const Ticks> demands = use_demands_;
  const std::span<Ticks> slack = slack_;
  for (std::uint32_t use = flows_[flow].first_use, end = flows_[flow].end_use; use < end; ++use) {
    const LinkId link = links[use];
    slack[link] -= demands[use];
    if (slack[link] >= 0) [[likely]]
      continue;
    if (links_[link].flows == 0) heat(link);
    add_hot_use(link, flow, use_weights_[use]);
  }
  running_[flow] = 1;
  open(flow);
  crowded_.push_back(flow);
}

void FairShare::stop(FlowId flow) {
  Flow& stopped = flows_[flow];
  running_[flow] = 0;
  release_bottleneck(stopped);
  for (std::uint32_t use = stopped.first_use, end = stopped.end_use; use < end; ++use)
    slack_[use_links_[use]] += use_demands_[use];
  for (const HotUse& use : hot_uses_of(stopped)) {
    Link& link = links_[use.link];
    unlist(use);
    link.load = --link.flows == 0 ? 0 : link.load - use.weight * stopped.rate;
    if (slack_[use.link] >= 0) {
      for_flows_on(use.link, [&](FlowId member, const Flow& other) {
        if (other.bottleneck == use.link) open(member);
      });
      cool(use.link);
    } else if (link.limited > 0) {
      freed_.push_back(use.link);
    }
  }
  stopped.end_hot = stopped.first_use;
  stopped.rate = 0;
}

void FairShare::add_hot_use(LinkId id, FlowId flow, double weight) {
  Link& link = links_[id];
  const std::uint32_t place = flows_[flow].end_hot++;
  if (link.flows++ > 0) hot_[link.first_hot].previous = place;
  hot_[place] = {id, flow, kNone, std::exchange(link.first_hot, place), weight};
  link.load += weight * flows_[flow].rate;
}

void FairShare::unlist(const HotUse& use) {
  (use.previous == kNone ? links_[use.link].first_hot : hot_[use.previous].next) = use.next;
  if (use.next != kNone) hot_[use.next].previous = use.previous;
}

void FairShare::heat(LinkId id) {
  for (const auto [flow, weight] : users_[id]) {
    if (running_[flow] != 0) add_hot_use(id, flow, weight);
  }
}

/// A flow that had its bottleneck here must be open, or at its ceiling.
void FairShare::cool(LinkId id) {
  Link& link = links_[id];
  for (std::uint32_t place = link.first_hot; place != kNone;) {
    const HotUse gone = hot_[place];
    Flow& flow = flows_[gone.flow];
    if (flow.bottleneck == id) flow.bottleneck = kAtCeiling;
    // The flow's last hot use, which is on another link, fills the gap.
    if (--flow.end_hot != place) {
      const HotUse& moved = hot_[place] = hot_[flow.end_hot];
      (moved.previous == kNone ? links_[moved.link].first_hot : hot_[moved.previous].next) = place;
      if (moved.next != kNone) hot_[moved.next].previous = place;
    }
    place = gone.next;
  }
  link = {.capacity = link.capacity, .peak = link.peak};
}

void FairShare::raise_peak(LinkId id) {
  Link& link = links_[id];
  if (link.load <= link.peak) return;
  slack_[id] += ticks_of(link.load / link.capacity) - ticks_of(link.peak / link.capacity);
  link.peak = link.load;
  if (slack_[id] >= 0) cool(id);  // all its flows are at their ceilings
}

void FairShare::release_bottleneck(Flow& flow) {
  if (flow.bottleneck < kAtCeiling) --links_[flow.bottleneck].limited;
  flow.bottleneck = kNone;
}

void FairShare::open(FlowId flow) {
  if (flows_[flow].open) return;
  flows_[flow].open = true;
  open_.push_back(flow);
}

/// Takes the open flows off their links, and lists those links.
void FairShare::lift_open_flows() {
  touched_.clear();
  for (const FlowId id : open_) {
    Flow& flow = flows_[id];
    release_bottleneck(flow);
    for (const HotUse& use : hot_uses_of(flow)) {
      Link& link = links_[use.link];
      if (link.rising++ == 0) {
        link.rising_weight = 0;
        touched_.push_back(use.link);
      }
      link.rising_weight += use.weight;
      link.load = link.rising == link.flows ? 0 : link.load - use.weight * flow.rate;
    }
  }
}

LinkId FairShare::tightest_link(const Flow& flow) {
  LinkId tightest = kAtCeiling;
  double lowest = flow.ceiling;
  for (const HotUse& use : hot_uses_of(flow)) {
    const Link& link = links_[use.link];
    if (link.capacity - link.load >= lowest * link.rising_weight) continue;
    tightest = use.link;
    lowest = link.fair_rate();
  }
  return tightest;
}

void FairShare::fix(Flow& flow, LinkId bottleneck, double rate) {
  flow.bottleneck = bottleneck;
  flow.rate = rate;
  if (bottleneck != kAtCeiling) ++links_[bottleneck].limited;
  for (const HotUse& use : hot_uses_of(flow)) {
    Link& link = links_[use.link];
    link.load += use.weight * rate;
    link.rising_weight -= use.weight;
    --link.rising;
  }
}

/// Raises the rates of the open flows together, in the room that the others leave, until each meets a full
/// link.
void FairShare::fill() {
  lift_open_flows();
  // A link's fair rate only grows as flows are fixed elsewhere. So a listed rate is a lower bound, and a flow
  // that has its tightest link to itself can be fixed out of turn.
  auto& heap = by_fair_rate_;
  heap.clear();
  const auto try_to_fix = [&](FlowId id, double lowest_other) {
    if (flows_[id].bottleneck != kNone) return;
    const LinkId tightest = tightest_link(flows_[id]);
    if (tightest == kAtCeiling) return fix(flows_[id], kAtCeiling, flows_[id].ceiling);
    const double rate = std::max(0.0, links_[tightest].fair_rate());
    if (links_[tightest].rising == 1 || rate <= lowest_other) {
      for_flows_on(tightest, [&](FlowId /*id*/, Flow& flow) {
        if (flow.bottleneck == kNone) fix(flow, tightest, rate);
      });
    } else {
      heap.emplace_back(rate, id);
      std::push_heap(heap.begin(), heap.end(), std::greater{});
    }
  };
  for (const FlowId id : open_) try_to_fix(id, -1);
  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end(), std::greater{});
    const FlowId id = heap.back().second;
    heap.pop_back();
    try_to_fix(id, heap.empty() ? std::numeric_limits<double>::infinity() : heap.front().first);
  }
}

/// Opens the flows for which this link is no longer a bottleneck, and those that crowd out an open one.
void FairShare::open_unfair_flows(LinkId id) {
  const Link& link = links_[id];
  if (link.limited == 0) return;
  double fastest = 0;
  double slowest_limited = std::numeric_limits<double>::infinity();
  for_flows_on(id, [&](FlowId /*id*/, const Flow& flow) {
    fastest = std::max(fastest, flow.rate);
    if (flow.bottleneck == id) slowest_limited = std::min(slowest_limited, flow.rate);
  });
  const bool full = link.load * kSame >= link.capacity;
  if (full && fastest <= slowest_limited * kSame) return;
  for_flows_on(id, [&](FlowId member, const Flow& flow) {
    if (flow.bottleneck == id && flow.open && flow.rate * kSame < fastest) crowded_.push_back(member);
    if (flow.bottleneck == id || (full && flow.rate > slowest_limited * kSame)) open(member);
  });
}

/// A flow that must speed up needs room on all its full links. Finding them one by one would take a filling
/// each.
void FairShare::make_room() {
  for (const FlowId id : crowded_) {
    const double rate = flows_[id].rate;
    for (const HotUse& use : hot_uses_of(flows_[id])) {
      if (links_[use.link].limited == 0) continue;
      for_flows_on(use.link, [&](FlowId member, const Flow& flow) {
        if (flow.bottleneck == use.link && flow.rate > rate) open(member);
      });
    }
  }
  crowded_.clear();
}

std::span<const FlowId> FairShare::settle() {
  std::sort(freed_.begin(), freed_.end());
  freed_.erase(std::unique(freed_.begin(), freed_.end()), freed_.end());
  for (const LinkId id : freed_) {
    for_flows_on(id, [&](FlowId member, const Flow& flow) {
      if (flow.bottleneck == id) open(member);
    });
  }
  freed_.clear();
  touched_.clear();
  // A flow that one stop opened may have stopped too.
  std::erase_if(open_, [&](FlowId id) {
    flows_[id].open = running_[id] != 0;
    return !flows_[id].open;
  });
  for (std::size_t solved = 0; solved < open_.size();) {
    make_room();
    solved = open_.size();
    fill();
    for (const LinkId id : touched_) open_unfair_flows(id);
  }
  for (const LinkId id : touched_) raise_peak(id);
  for (const FlowId id : open_) flows_[id].open = false;
  crowded_.clear();
  settled_.swap(open_);
  open_.clear();
  return settled_;
}

}  // namespace shardline
