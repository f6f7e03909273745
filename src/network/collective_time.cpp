#include "network/collective_time.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace shardline {
namespace {

/// A protocol against the cluster's figures. The shares of bandwidth are near NCCL's own: LL sends a flag
/// with each word, and LL128 one per 128 bytes. The rest is fitted to collectives on five GPUs together.
struct ProtocolCosts {
  double setup;  ///< of protocol_setup_us
  double hop;    ///< of a hop's latency
  double nvlink;
  double nic;
};
constexpr EnumMap<Protocol, ProtocolCosts> kProtocols{
    {{0, 1, 0.45, 0.25}, {0.5, 2, 0.92, 0.8}, {1, 2, 1, 1}}};

/// Between two GPUs NCCL opens too few channels to fill the links; the loss falls with the square of the
/// GPUs.
constexpr double kFewGpusLoss = 0.83;
/// Point-to-point kernels and trees against a ring.
constexpr double kDirectSpeed = 0.94;
constexpr double kTreeSpeed = 0.9;
/// The switch's reduction starts this many protocol set-ups late, and pays only with more than four GPUs.
constexpr double kSwitchSetups = 4;
constexpr int kLeastSwitchRanks = 5;

/// What an algorithm does, before a protocol: hops in sequence, and seconds on each level at full bandwidth.
struct Route {
  double nvlink_hops = 0;
  double nic_hops = 0;
  double nvlink_seconds = 0;
  double nic_seconds = 0;
  bool pipelined = true;  ///< the two levels work at once
};

class Router {
 public:
  Router(const Cluster& cluster, const CollectiveCall& call)
      : cluster_(cluster),
        collective_(call.collective),
        bytes_(call.payload_bytes),
        ranks_(call.placement.ranks.real()),
        members_(call.placement.per_domain.real()),
        fewest_(call.placement.fewest.real()),
        per_leaf_(call.placement.per_leaf.real()),
        oversubscription_(cluster.oversubscription * call.placement.leaf_share),
        domains_(std::ceil(ranks_ / members_)),
        nvlink_(cluster.nvlink_gb_per_s * 1e9 * cluster.nvlink_efficiency *
                (1 - kFewGpusLoss / std::max(4.0, members_ * members_))),
        nic_(cluster.node_gbit_per_s * 1e9 / 8 / cluster.gpus_per_node.real() * cluster.nic_efficiency) {}

  [[nodiscard]] std::optional<Route> route(Algorithm algorithm) const {
    const bool point_to_point = collective_ == Collective::all_to_all || collective_ == Collective::send_recv;
    if (point_to_point != (algorithm == Algorithm::direct)) return {};
    if (point_to_point) return collective_ == Collective::send_recv ? to_neighbour() : all_pairs();
    if (algorithm == Algorithm::ring) return ring();
    if (collective_ != Collective::all_reduce) return {};
    if (algorithm == Algorithm::tree && domains_ > 1) return tree();
    if (algorithm == Algorithm::hierarchical && domains_ > 1 && members_ > 1) return hierarchical();
    if (algorithm == Algorithm::in_switch && cluster_.in_switch_efficiency > 0 && domains_ == 1 &&
        ranks_ >= kLeastSwitchRanks) {
      return Route{.nvlink_seconds = bytes_ * (1 + 1 / ranks_) /
                                     (cluster_.nvlink_gb_per_s * 1e9 * cluster_.in_switch_efficiency)};
    }
    return {};
  }

 private:
  /// A ring or a tree leaves a domain once, and its channels spread that over the NICs of all its members
  /// there.
  [[nodiscard]] double between_domains(double bytes) const {
    if (domains_ == 1) return 0;
    const double through_spine = per_leaf_ < ranks_ ? bytes * oversubscription_ / per_leaf_ : 0;
    return std::max(bytes / fewest_, through_spine) / nic_;
  }

  /// Each rank sends to one neighbour, however large the group: only the last in a leaf uses its uplinks.
  [[nodiscard]] Route to_neighbour() const {
    const double through_spine = per_leaf_ < ranks_ ? oversubscription_ / per_leaf_ : 0;
    if (domains_ == 1) return {.nvlink_hops = 1, .nvlink_seconds = bytes_ / nvlink_ / kDirectSpeed};
    return {.nic_hops = 1, .nic_seconds = bytes_ * std::max(1.0, through_spine) / nic_ / kDirectSpeed};
  }

  [[nodiscard]] Route all_pairs() const {
    const double piece = bytes_ / ranks_;
    const double leaving = std::max(ranks_ - members_, (ranks_ - per_leaf_) * oversubscription_);
    return {domains_ == 1 ? 1.0 : 0.0, domains_ == 1 ? 0 : std::log2(ranks_),
            piece * (members_ - 1) / nvlink_ / kDirectSpeed, piece * leaving / nic_ / kDirectSpeed};
  }

  [[nodiscard]] Route ring() const {
    const double passes = collective_ == Collective::all_reduce ? 2 : 1;
    const double sent = passes * bytes_ * (ranks_ - 1) / ranks_;
    return {passes * (ranks_ - domains_), passes * (domains_ - 1), members_ > 1 ? sent / nvlink_ : 0,
            between_domains(sent)};
  }

  [[nodiscard]] double within_domain() const { return 2 * bytes_ * (members_ - 1) / members_ / nvlink_; }

  /// A chain in each domain, and two binary trees between them that each carry half.
  [[nodiscard]] Route tree() const {
    return {2 * (members_ - 1), 2 * std::log2(domains_), within_domain() / kTreeSpeed,
            between_domains(domains_ > 2 ? 2 * bytes_ : bytes_) / kTreeSpeed};
  }

  [[nodiscard]] Route hierarchical() const {
    return {2 * (members_ - 1), 2 * (domains_ - 1), within_domain(),
            between_domains(2 * bytes_ * (domains_ - 1) / domains_), false};
  }

  const Cluster& cluster_;
  Collective collective_;
  double bytes_;
  double ranks_;
  double members_;  // of one domain
  double fewest_;
  double per_leaf_;
  double oversubscription_;
  double domains_;
  double nvlink_;  // bytes per second and GPU
  double nic_;
};

CollectivePrice price_route(const Cluster& cluster, const Route& route, Algorithm algorithm) {
  if (algorithm == Algorithm::in_switch) {
    return {algorithm, Protocol::simple,
            (cluster.collective_latency_us + kSwitchSetups * cluster.protocol_setup_us) * 1e-6,
            route.nvlink_seconds};
  }
  const double hops_us =
      route.nvlink_hops * cluster.nvlink_latency_us + route.nic_hops * cluster.nic_latency_us;
  CollectivePrice best{.latency_seconds = std::numeric_limits<double>::infinity()};
  for (const Protocol protocol : all_of_enum<Protocol>()) {
    const ProtocolCosts& costs = kProtocols[protocol];
    const double inside = route.nvlink_seconds / costs.nvlink;
    const double between = route.nic_seconds / costs.nic;
    const CollectivePrice price{
        algorithm, protocol,
        (cluster.collective_latency_us + costs.setup * cluster.protocol_setup_us + costs.hop * hops_us) *
            1e-6,
        route.pipelined ? std::max(inside, between) : inside + between, route.nic_seconds};
    if (price.seconds() <= best.seconds()) best = price;
  }
  return best;
}

}  // namespace

std::optional<CollectivePrice> price_algorithm(const Cluster& cluster, const CollectiveCall& call,
                                               Algorithm algorithm) {
  const std::optional<Route> route = Router(cluster, call).route(algorithm);
  if (!route) return {};
  return call.placement.ranks == 1 ? CollectivePrice{algorithm} : price_route(cluster, *route, algorithm);
}

CollectivePrice choose_algorithm(const Cluster& cluster, const CollectiveCall& call) {
  CollectivePrice best{.latency_seconds = std::numeric_limits<double>::infinity()};
  for (const Algorithm algorithm : all_of_enum<Algorithm>()) {
    const std::optional<CollectivePrice> price = price_algorithm(cluster, call, algorithm);
    if (price && price->seconds() < best.seconds()) best = *price;
  }
  return best;
}

double link_share(Algorithm algorithm) {
  constexpr EnumMap<Algorithm, double> shares{{kDirectSpeed, 1, kTreeSpeed, 1, 1}};
  return shares[algorithm];
}

double bus_factor(Collective collective, Count ranks) {
  if (collective == Collective::send_recv) return 1;
  return (collective == Collective::all_reduce ? 2 : 1) * (ranks.real() - 1) / ranks.real();
}

}  // namespace shardline
