#include "simulate/call.h"

#include <algorithm>

#include "traffic/ledger.h"

namespace shardline {
namespace {

Count ranks_of(const Layout& layout, const Transfer& transfer) {
  return transfer.group == Group::pp ? 2 : layout.size(transfer.group);
}

Pattern pattern_of(Algorithm algorithm, Pattern direct) {
  switch (algorithm) {
    case Algorithm::direct: return direct;
    case Algorithm::tree: return Pattern::tree;
    case Algorithm::hierarchical: return Pattern::hierarchical;
    case Algorithm::ring:
    case Algorithm::in_switch: break;  // to the switch and back loads the links as a ring does
  }
  return Pattern::ring;
}

}  // namespace

double CallMaker::sent(const Transfer& transfer) const {
  return transfer.calls.real() *
         sent_bytes(transfer.collective, ranks_of(layout_, transfer), transfer.elements, transfer.dtype)
             .real();
}

Call CallMaker::call(std::string_view name, const Transfer& transfer, Pattern direct) {
  const Algorithm algorithm = pricer_.algorithm(transfer);
  const Channel channel{transfer.group, pattern_of(algorithm, direct)};
  std::vector<Channel>& channels = book_.channels;
  const auto id =
      static_cast<ChannelId>(std::find(channels.begin(), channels.end(), channel) - channels.begin());
  if (id == channels.size()) channels.push_back(channel);

  const Count ranks = ranks_of(layout_, transfer);
  const Count pieces = sent_bytes(transfer.collective, ranks, 1, DType::fp8);  // of one byte each
  const double travelling = algorithm == Algorithm::in_switch ? (ranks + 1).real() / pieces.real()
                                                              : pricer_.travelling_share(transfer);
  return {name,   transfer.collective, id,         axis_of(transfer.group),  ranks,
          pieces, sent(transfer),      travelling, pricer_.seconds(transfer)};
}

Call CallMaker::call(const BlockGraph& block, const Op& op) {
  const auto& transfer = std::get<Transfer>(op.work);
  if (transfer.collective != Collective::all_to_all) return call(op.name, transfer, Pattern::neighbour);
  if (transfer.skew == 1) return call(op.name, transfer);
  // The graph is that of the busiest rank, whose tensor grows on the way to its experts.
  const bool grows = block.tensors[op.outputs.front()].elements > block.tensors[op.inputs.front()].elements;
  return call(op.name, transfer, grows ? Pattern::to_experts : Pattern::from_experts);
}

}  // namespace shardline
