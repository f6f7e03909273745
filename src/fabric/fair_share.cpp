#include "fabric/fair_share.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace shardline {
namespace {

/// Rates and loads this close count as equal. It is far above the rounding that running sums gather.
constexpr double kSame = 1 + 1e-10;

}  // namespace

FairShare::FairShare(std::span<const double> capacities) : links_(capacities.size()) {
  for (std::size_t i = 0; i < capacities.size(); ++i) links_[i].capacity = capacities[i];
}

FlowId FairShare::define(std::span<const LinkUse> uses) {
  const auto first = static_cast<std::uint32_t>(uses_.size());
  const auto id = static_cast<FlowId>(flows_.size());
  for (const LinkUse& use : uses) uses_.push_back({.link = use.link, .flow = id, .weight = use.weight});
  flows_.push_back({first, static_cast<std::uint32_t>(uses_.size())});
  return id;
}

void FairShare::start(FlowId flow) {
  for (std::uint32_t i = flows_[flow].first_use; i < flows_[flow].end_use; ++i) {
    Link& link = links_[uses_[i].link];
    if (link.flows++ > 0) uses_[link.first_use].previous = i;
    uses_[i].previous = kNone;
    uses_[i].next = std::exchange(link.first_use, i);
  }
  open(flow);
  crowded_.push_back(flow);
}

void FairShare::stop(FlowId flow) {
  Flow& stopped = flows_[flow];
  --links_[stopped.bottleneck].limited;
  for (const Use& use : uses_of(stopped)) {
    Link& link = links_[use.link];
    (use.previous == kNone ? link.first_use : uses_[use.previous].next) = use.next;
    if (use.next != kNone) uses_[use.next].previous = use.previous;
    link.load = --link.flows == 0 ? 0 : link.load - use.weight * stopped.rate;
    if (link.limited > 0) freed_.push_back(use.link);
  }
  stopped.bottleneck = kNone;
  stopped.rate = 0;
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
    if (flow.bottleneck != kNone) --links_[flow.bottleneck].limited;
    flow.bottleneck = kNone;
    for (const Use& use : uses_of(flow)) {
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
  LinkId tightest = kNone;
  double lowest = std::numeric_limits<double>::infinity();
  for (const Use& use : uses_of(flow)) {
    const Link& link = links_[use.link];
    if (link.capacity - link.load >= lowest * link.rising_weight) continue;
    tightest = use.link;
    lowest = link.fair_rate();
  }
  return tightest;
}

void FairShare::fix_rising_flows(LinkId bottleneck, double rate) {
  for_flows_on(bottleneck, [&](FlowId /*id*/, Flow& flow) {
    if (flow.bottleneck != kNone) return;
    flow.bottleneck = bottleneck;
    flow.rate = rate;
    ++links_[bottleneck].limited;
    for (const Use& use : uses_of(flow)) {
      Link& link = links_[use.link];
      link.load += use.weight * rate;
      link.rising_weight -= use.weight;
      --link.rising;
    }
  });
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
    const double rate = std::max(0.0, links_[tightest].fair_rate());
    if (links_[tightest].rising == 1 || rate <= lowest_other) {
      fix_rising_flows(tightest, rate);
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
    for (const Use& use : uses_of(flows_[id])) {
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
  for (std::size_t solved = 0; solved < open_.size();) {
    make_room();
    solved = open_.size();
    fill();
    for (const LinkId id : touched_) open_unfair_flows(id);
  }
  for (const LinkId id : touched_) links_[id].peak = std::max(links_[id].peak, links_[id].load);
  for (const FlowId id : open_) flows_[id].open = false;
  crowded_.clear();
  settled_.swap(open_);
  open_.clear();
  return settled_;
}

}  // namespace shardline
