#pragma once

// Where a contraction's indices and tiles lie. Each group of labels counts as one index.

#include "bench/kernels/grid.h"

namespace shardline::gpu {

struct Offsets {
  Index a = 0;
  Index b = 0;
  Index c = 0;
};

/// Of an index that counts through the group's first `labels` labels.
__device__ inline Offsets offsets_of(const LabelGroup& group, int labels, Index index) {
  Offsets offsets;
#pragma unroll 1
  for (int label = labels - 1; label >= 0; --label) {
    const Index outer = label == 0 ? 0 : index / group.size[label];  // so a single label costs no division
    const Index digit = index - outer * group.size[label];
    offsets.a += digit * group.a_stride[label];
    offsets.b += digit * group.b_stride[label];
    offsets.c += digit * group.c_stride[label];
    index = outer;
  }
  return offsets;
}

__device__ inline Offsets offsets_of(const LabelGroup& group, Index index) {
  return offsets_of(group, group.count, index);
}

/// C cut into tiles, which are numbered down bands of a few rows, so that those in progress together share
/// operands in L2.
template <class Integer>
struct TileGrid {
  struct Place {
    Integer batch;
    Integer row;
    Integer column;
  };

  Integer batches;
  Integer down;
  Integer across;

  __host__ __device__ Integer count() const { return batches * down * across; }

  __device__ Place place_of(Integer tile) const {
    constexpr Integer kBand = 8;
    const Integer in_batch = tile % (down * across);
    const Integer top = in_batch / across / kBand * kBand;
    const Integer height = std::min(Integer{kBand}, down - top);
    const Integer in_band = in_batch - top * across;
    return {tile / (down * across), top + in_band % height, in_band / height};
  }
};

}  // namespace shardline::gpu
