#pragma once

#include "packing/deadline.h"
#include "packing/piece.h"

namespace shardline::packing {

/// The lowest of one greedy pass for each priority. It stops at the first within `goal`.
Placement place_greedily(const Piece& piece, std::int64_t goal);

/// Repeats the greedy pass, each time promoting the blocks that ended above `goal`, and keeps the lowest in
/// `best`.
void promote_and_repeat(const Piece& piece, std::int64_t goal, std::size_t passes, const Deadline& deadline,
                        Placement& best);

}  // namespace shardline::packing
