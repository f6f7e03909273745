#pragma once

// What flows lose when they meet on a NIC, where each gets half. The simulator finds this by playing them;
// the estimate takes the expected values below.

#include <algorithm>
#include <cmath>

#include "schedule/overlap.h"

namespace shardline {

/// How much longer a send takes because the receiver gets a tensor from its other neighbour too. Each holds
/// the NIC for `seconds`, once in a `period`.
inline double crossing_send_delay(double seconds, double period) {
  // At a random phase, two sends that last t overlap for t^2 / period, and lose half of that. So
  // t = seconds + t^2 / (2 period). Beyond half a period they always overlap.
  if (2 * seconds >= period) return seconds;
  return period * (1 - std::sqrt(1 - 2 * seconds / period)) - seconds;
}

/// What a stage loses when the step's gathers or reductions share its NICs with sends that the next stage
/// waits for. The sends alone hold the NICs for `send_share` of the time.
inline double sync_crowding(const Overlapped& sync, double send_share) {
  // A send takes twice as long, which stretches the passes.
  const double stretch = 1 + send_share;
  // The sync runs at half speed while a send leaves or one arrives.
  const double one_way = std::min(1.0, 2 * send_share / stretch);
  const double speed = 1 - (2 * one_way - one_way * one_way) / 2;
  const double crowded = std::min(sync.seconds / speed, sync.cover * stretch);
  const double later_passes = crowded * send_share / stretch;
  const double pushed_out = sync.hidden() - crowded * speed;  // of its cover
  return later_passes + pushed_out;
}

}  // namespace shardline
