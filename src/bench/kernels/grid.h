#pragma once

// The shape of a launch, and sums across its threads.

#include <algorithm>
#include <cstdint>

#include "bench/kernels/intrinsics.h"
#include "bench/kernels/kernels.h"

namespace shardline::gpu {

using Index = std::int64_t;

constexpr int kWarp = 32;
constexpr int kThreads = 256;  ///< in a block, unless its kernel says otherwise
constexpr int kInFlight = 4;   ///< wide loads that a thread starts before it waits for the first

/// For a kernel that strides over its work, so that its grid may be smaller than the work asks for.
inline int grid_for(const Chip& chip, Index blocks, int most_per_sm = 32) {
  return static_cast<int>(std::max<Index>(1, std::min(blocks, Index{chip.sms} * most_per_sm)));
}

/// The fewest lanes, a power of two within a warp, that give each item its own.
inline int team_for(Index items) {
  int team = 1;
  while (team < kWarp && team < items) team *= 2;
  return team;
}

__device__ inline int thread_in_block() { return static_cast<int>(threadIdx.x); }
__device__ inline int block_in_grid() { return static_cast<int>(blockIdx.x); }
__device__ inline int blocks_in_grid() { return static_cast<int>(gridDim.x); }
__device__ inline Index thread_in_grid() { return Index{blockIdx.x} * kThreads + threadIdx.x; }
__device__ inline Index threads_in_grid() { return Index{gridDim.x} * kThreads; }

/// The sum over each `team` neighbouring lanes. The whole warp must call it.
__device__ inline float team_sum(float value, int team) {
  for (int distance = team / 2; distance > 0; distance /= 2) value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

}  // namespace shardline::gpu
