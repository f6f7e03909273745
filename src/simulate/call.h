#pragma once

#include "schedule/pricer.h"
#include "simulate/pattern.h"

namespace shardline {

using ChannelId = std::uint32_t;
using CallId = std::uint32_t;

/// One collective or send, as every rank of a stage makes it.
struct Call {
  std::string_view name;
  Collective collective{};
  ChannelId channel = 0;
  Axis axis{};
  Count ranks;
  Count pieces;      ///< equal ones that a rank sends, each a part in `ranks` of the payload
  double bytes = 0;  ///< that a rank sends, by the ledger
  double travelling =
      1;               ///< the share of those that reaches a link: a switch may add values, or tokens go once
  double seconds = 0;  ///< on an ideal fabric, as the estimate has it
};

/// The distinct calls of a step.
struct CallBook {
  std::vector<Channel> channels;
  std::vector<Call> calls;

  CallId add(const Call& call) {
    calls.push_back(call);
    return static_cast<CallId>(calls.size() - 1);
  }
};

/// Turns transfers into calls.
class CallMaker {
 public:
  CallMaker(const Layout& layout, const TransferPricer& pricer, CallBook& book)
      : layout_(layout), pricer_(pricer), book_(book) {}

  /// `direct` is the pattern of a send or an all-to-all; the other collectives follow their algorithm.
  Call call(std::string_view name, const Transfer& transfer, Pattern direct = Pattern::all_pairs);
  Call call(const BlockGraph& block, const Op& op);

  /// Bytes that a rank sends, by the ledger.
  [[nodiscard]] double sent(const Transfer& transfer) const;

  CallId add(const Call& call) { return book_.add(call); }

 private:
  const Layout& layout_;
  const TransferPricer& pricer_;
  CallBook& book_;
};

}  // namespace shardline
