#pragma once

// Cuts a contraction into tiles, and its k into steps and slices, on the host.

#include "bench/kernels/boxes.h"
#include "bench/kernels/contraction_layout.h"

namespace shardline::gpu {

constexpr int kSide = 128;        ///< of C's tiles
constexpr int kDepthInPacks = 8;  ///< of one step along k
constexpr int kTileBlocksPerSm = 2;
constexpr int kBf16Pack = 8;

/// k as runs of its innermost label, each cut into steps.
struct DepthSteps {
  std::int64_t run_length = 1;
  std::int64_t a_stride = 0;  ///< this and the next: within a run
  std::int64_t b_stride = 0;
  std::int64_t per_run = 1;
  std::int64_t count = 0;
  std::int64_t per_slice = 0;
  std::int64_t slices = 1;  ///< more where the tiles alone would leave the chip idle
};

DepthSteps cut_depth(const Chip& chip, const ContractionLayout& layout, int pack);

/// Whether the chip has warpgroups, its copy engine can address all three bf16 tensors, and k needs no split.
bool suits_warpgroups(const Chip& chip, const ContractionLayout& layout);

/// A, B and C, without their starts and boxes. The last two dimensions are the batch's.
std::array<BoxedTensor, 3> boxed_tensors(const ContractionLayout& layout);

struct TileShape {
  int rows = kSide;
  int columns = kSide;

  bool operator==(const TileShape&) const = default;
};

/// Of 128 x 128, 128 x 256 and 192 x 256, the tile with which the busiest SM ends first.
TileShape warpgroup_tile(const Chip& chip, const ContractionLayout& layout);

}  // namespace shardline::gpu
