#include "bench/kernels/contraction_tiling.h"

#include <algorithm>

namespace shardline::gpu {
namespace {

/// Under this, a slice's trip through memory costs more than its steps.
constexpr std::int64_t kLeastStepsPerSlice = 4;

std::int64_t tiles_of(const ContractionLayout& layout, TileShape tile = {}) {
  return layout.batch * pieces(layout.m, tile.rows) * pieces(layout.n, tile.columns);
}

using Strides = decltype(LabelGroup::size) LabelGroup::*;

BoxedTensor boxed(const LabelGroup& inner, const LabelGroup& outer, const LabelGroup& batch,
                  Strides strides) {
  BoxedTensor tensor{.sizes = {inner.size[0], outer.size[0], 1, 1},
                     .strides = {(inner.*strides)[0], (outer.*strides)[0], kBf16Pack, kBf16Pack}};
  const auto labels = static_cast<std::size_t>(batch.count);
  for (std::size_t i = 0; i < labels; ++i) {
    tensor.sizes.at(2 + i) = batch.size[labels - 1 - i];
    tensor.strides.at(2 + i) = (batch.*strides)[labels - 1 - i];
  }
  return tensor;
}

}  // namespace

DepthSteps cut_depth(const Chip& chip, const ContractionLayout& layout, int pack) {
  DepthSteps steps;
  if (layout.k == 0) return steps;
  if (const LabelGroup& k = layout.labels.k; k.count > 0) {
    const auto last = static_cast<std::size_t>(k.count - 1);
    steps = {k.size[last], k.a_stride[last], k.b_stride[last]};
  }
  steps.per_run = pieces(steps.run_length, std::int64_t{kDepthInPacks} * pack);
  steps.count = layout.k / steps.run_length * steps.per_run;
  const std::int64_t tiles = std::max<std::int64_t>(1, tiles_of(layout));
  const std::int64_t wanted =
      std::min({std::int64_t{chip.sms} * kTileBlocksPerSm / tiles, steps.count / kLeastStepsPerSlice,
                kScratchFloats / kSide / kSide / tiles});
  steps.per_slice = pieces(steps.count, 2 * tiles > chip.sms ? 1 : std::max<std::int64_t>(1, wanted));
  steps.slices = pieces(steps.count, steps.per_slice);
  return steps;
}

bool suits_warpgroups(const Chip& chip, const ContractionLayout& layout) {
  const auto& [batch, m, n, k] = layout.labels;
  if (!chip.has_warpgroups || batch.count > 2 || m.count != 1 || n.count != 1 || k.count != 1) return false;
  if (!layout.a.wide || !layout.b.wide || !layout.c_wide) return false;
  // The kernel counts in int, and the copy engine takes strides of under 2^40 bytes.
  constexpr std::int64_t kMostCount = std::int64_t{1} << 30;
  constexpr std::int64_t kMostStride = std::int64_t{1} << 38;
  for (const BoxedTensor& tensor : boxed_tensors(layout)) {
    if (std::ranges::min(tensor.sizes) < 1 || std::ranges::max(tensor.sizes) > kMostCount) return false;
    if (std::ranges::min(tensor.strides) < 1 || std::ranges::max(tensor.strides) > kMostStride) return false;
  }
  return tiles_of(layout) <= kMostCount && cut_depth(chip, layout, kBf16Pack).slices == 1;
}

std::array<BoxedTensor, 3> boxed_tensors(const ContractionLayout& layout) {
  const auto& [batch, m, n, k] = layout.labels;
  return {layout.a.along_k ? boxed(k, m, batch, &LabelGroup::a_stride)
                           : boxed(m, k, batch, &LabelGroup::a_stride),
          layout.b.along_k ? boxed(k, n, batch, &LabelGroup::b_stride)
                           : boxed(n, k, batch, &LabelGroup::b_stride),
          boxed(n, m, batch, &LabelGroup::c_stride)};
}

TileShape warpgroup_tile(const Chip& chip, const ContractionLayout& layout) {
  constexpr int kOverhead =
      32 * kSide;  // a tile's cost besides its area, as a small one loads more per product
  const auto time = [&](TileShape tile) {
    return pieces(tiles_of(layout, tile), std::max(chip.sms, 1)) * (tile.rows * tile.columns + kOverhead);
  };
  constexpr std::array<TileShape, 3> kShapes{{{128, 256}, {192, 256}, {128, 128}}};
  return std::ranges::min(kShapes, {}, time);
}

}  // namespace shardline::gpu
