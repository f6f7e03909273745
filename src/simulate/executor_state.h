#pragma once

// What the executor keeps for each team, stream and wire while it plays a step.

#include "simulate/executor.h"

namespace shardline {

/// A time, and what made it late.
struct Instant {
  double time = 0;
  Lateness lateness;

  void wait_for(const Instant& other) {
    if (other.time <= time) return;
    lateness.inherit(other.lateness, other.time - time);
    time = other.time;
  }
};

struct Stream {
  struct Posted {
    CallId call = 0;
    Instant ready;
  };
  std::vector<Posted> calls;
  std::uint32_t done = 0;
  std::uint32_t wires_left = 0;  ///< of the first call that is not done
  Instant lone_end;              ///< of the last call, on a stream that needs no events
  double toll = 0;  ///< that late calls have added to the priced one, and that the next wait pays

  [[nodiscard]] std::size_t left() const { return calls.size() - done; }
};

/// A team runs ahead of the simulation's time until it must wait, so kernels need no events.
struct Runner {
  Instant clock;
  const Instruction* next = nullptr;
  const Instruction* after_block = nullptr;
  std::array<std::uint32_t, kInboxes> received{};  ///< tensors that have come and are not yet used
  EnumSet<Axis> lone;
  Trace* trace = nullptr;
  EnumMap<Axis, Stream> streams;

  void mark() const {
    if (trace != nullptr) trace->marks.push_back(clock.time);
  }
};

/// All that an event needs of a wire, side by side: at scale, the time goes to cache misses.
struct WireState {
  CallId call = 0;
  std::uint32_t arrived = 0;
  std::uint32_t teams = 0;
  TeamId first_team = 0;
  double pace = 0;  ///< see `Paces`
  Instant ready;
  Carried carried;
  double largest_flow = 0;  ///< 0 without links
  double sent = 0;          ///< by all its copies, for each byte of that flow
  double over_nics = 0;
  double lone_seconds = 0;  ///< for each byte of that flow, with its links to itself
};

/// A call is a delay and then a flow, which together take its price on an ideal fabric. Only the flow feels
/// congestion.
inline double delay_of(const Call& call, const WireState& wire) {
  return std::max(0.0, call.seconds - call.bytes * call.travelling * call.drag * wire.pace);
}

}  // namespace shardline
