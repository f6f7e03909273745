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

std::size_t FairShare::fix_rising_flows(LinkId bottleneck, double rate) {
  std::size_t fixed = 0;
  for_flows_on(bottleneck, [&](FlowId /*id*/, Flow& flow) {
    if (flow.bottleneck != kNone) return;
    flow.bottleneck = bottleneck;
    flow.rate = rate;
    ++links_[bottleneck].limited;
    ++fixed;
    for (const Use& use : uses_of(flow)) {
      Link& link = links_[use.link];
      link.load += use.weight * rate;
      link.rising_weight -= use.weight;
      --link.rising;
    }
  });
  return fixed;
}

/// Raises the rates of the open flows together, in the room that the others leave, until each meets a full
/// link.
void FairShare::fill() {
  lift_open_flows();
  if (open_.size() == 1) {
    const LinkId tightest = *std::min_element(touched_.begin(), touched_.end(), [&](LinkId a, LinkId b) {
      return (links_[a].capacity - links_[a].load) * links_[b].rising_weight <
             (links_[b].capacity - links_[b].load) * links_[a].rising_weight;
    });
    fix_rising_flows(tightest, std::max(0.0, links_[tightest].fair_rate()));
    return;
  }
  auto& heap = by_fair_rate_;
  heap.clear();
  for (const LinkId id : touched_) heap.emplace_back(links_[id].fair_rate(), id);
  std::make_heap(heap.begin(), heap.end(), std::greater{});
  for (std::size_t rising = open_.size(); rising > 0;) {
    std::pop_heap(heap.begin(), heap.end(), std::greater{});
    const auto [listed, id] = heap.back();
    heap.pop_back();
    if (links_[id].rising == 0) continue;
    // A link's fair rate only grows as flows are fixed elsewhere, so it is listed again when its turn comes.
    const double rate = links_[id].fair_rate();
    if (rate > listed) {
      heap.emplace_back(rate, id);
      std::push_heap(heap.begin(), heap.end(), std::greater{});
    } else {
      rising -= fix_rising_flows(id, std::max(0.0, rate));
    }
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
    if (flow.bottleneck == id || (full && flow.rate > slowest_limited * kSame)) open(member);
  });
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
    solved = open_.size();
    fill();
    for (const LinkId id : touched_) open_unfair_flows(id);
  }
  for (const LinkId id : touched_) links_[id].peak = std::max(links_[id].peak, links_[id].load);
  for (const FlowId id : open_) flows_[id].open = false;
  settled_.swap(open_);
  open_.clear();
  return settled_;
}

}  // namespace shardline
