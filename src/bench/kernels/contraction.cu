// A contraction of strided operands, in three rungs. Each group of labels counts as one index, which is
// turned into offsets where it is used.

#include <limits>
#include <utility>

#include "base/error.h"
#include "bench/kernels/contraction_cores.h"
#include "bench/kernels/contraction_layout.h"

namespace shardline::gpu {
namespace {

struct Offsets {
  Index a = 0;
  Index b = 0;
  Index c = 0;
};

__device__ Offsets offsets_of(const LabelGroup& group, Index index) {
  Offsets offsets;
#pragma unroll 1
  for (int label = group.count - 1; label >= 0; --label) {
    const Index outer = label == 0 ? 0 : index / group.size[label];  // so a single label costs no division
    const Index digit = index - outer * group.size[label];
    offsets.a += digit * group.a_stride[label];
    offsets.b += digit * group.b_stride[label];
    offsets.c += digit * group.c_stride[label];
    index = outer;
  }
  return offsets;
}

// Rung 1: each thread walks all of k for one element of C.

template <class T>
__global__ void contract_thread_per_output(const __grid_constant__ ContractionLayout layout, const T* a,
                                           const T* b, T* c) {
  for (Index i = thread_in_grid(); i < layout.batch * layout.m * layout.n; i += threads_in_grid()) {
    const Offsets batch = offsets_of(layout.labels.batch, i / layout.n / layout.m);
    const Offsets m = offsets_of(layout.labels.m, i / layout.n % layout.m);
    const Offsets n = offsets_of(layout.labels.n, i % layout.n);
    float sum = 0;
    for (Index j = 0; j < layout.k; ++j) {
      const Offsets k = offsets_of(layout.labels.k, j);
      sum += load(a + (batch.a + m.a + k.a)) * load(b + (batch.b + n.b + k.b));
    }
    store(c + (batch.c + m.c + n.c), sum);
  }
}

// Rungs 2 and 3: a block stages tiles of both operands in shared memory, and fetches the next pair while its
// core multiplies this one. It works out the offsets of a tile's lines once, for all its threads.

constexpr Index kOutside = std::numeric_limits<Index>::min();

__device__ Offsets offsets_within(const LabelGroup& group, Index index, Index size) {
  return index < size ? offsets_of(group, index) : Offsets{kOutside, kOutside, kOutside};
}

/// One operand's share of shared memory.
template <class Core>
struct Staging {
  using T = typename Core::Value;
  static constexpr int kSize = Pack<T>::kSize;
  static constexpr int kPacksEach = kSide * kDepth<T> / kSize / kThreads;
  using Packs = std::array<Pack<T>, kPacksEach>;

  typename Core::Tile tile;
  std::array<Index, kSide> line_offsets;
  std::array<Index, kSide> c_offsets;
  std::array<Index, kDepth<T>> k_offsets;

  /// Where this thread's `i`th pack starts. Neighbouring threads follow the way that the operand is read.
  __device__ static Spot spot_of(int i, bool along_k) {
    const int element = (i * kThreads + thread_in_block()) * kSize;
    return along_k ? Spot{element / kDepth<T>, element % kDepth<T>} : Spot{element % kSide, element / kSide};
  }

  /// Zeros stand for what lies outside the operand.
  __device__ Pack<T> fetch_pack(const T* operand, OperandWalk walk, Spot spot) const {
    Pack<T> pack{};
    const Index across = walk.along_k ? line_offsets[spot.line] : k_offsets[spot.k];
    const Index* along = walk.along_k ? &k_offsets[spot.k] : &line_offsets[spot.line];
    if (across == kOutside || along[0] == kOutside) return pack;
    if (walk.wide) return load_pack(operand + (across + along[0]));
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (along[i] != kOutside) pack.load_one(i, operand + (across + along[i]));
    }
    return pack;
  }

  __device__ Packs fetch(const T* operand, OperandWalk walk) const {
    Packs packs;
#pragma unroll
    for (int i = 0; i < kPacksEach; ++i) packs[i] = fetch_pack(operand, walk, spot_of(i, walk.along_k));
    return packs;
  }

  __device__ void put(const Packs& packs, OperandWalk walk) {
#pragma unroll
    for (int i = 0; i < kPacksEach; ++i) Core::put(tile, walk.along_k, spot_of(i, walk.along_k), packs[i]);
  }
};

__host__ __device__ Index tiles_of(const ContractionLayout& layout) {
  return layout.batch * pieces(layout.m, kSide) * pieces(layout.n, kSide);
}

/// Tiles are numbered down bands of a few rows, so that those in progress together share operands in L2.
template <class Core>
__device__ void locate_lines(const ContractionLayout& layout, Index tile, Staging<Core>& a,
                             Staging<Core>& b) {
  constexpr Index kBand = 8;
  const Index down = pieces(layout.m, kSide);
  const Index across = pieces(layout.n, kSide);
  const Offsets batch = offsets_of(layout.labels.batch, tile / (down * across));
  const Index in_batch = tile % (down * across);
  const Index top = in_batch / (kBand * across) * kBand;
  const Index height = std::min(Index{kBand}, down - top);
  const Index in_band = in_batch - top * across;
  const int line = thread_in_block() % kSide;
  if (thread_in_block() < kSide) {
    const Offsets m = offsets_within(layout.labels.m, (top + in_band % height) * kSide + line, layout.m);
    a.line_offsets[line] = m.a == kOutside ? kOutside : batch.a + m.a;
    a.c_offsets[line] = m.c == kOutside ? kOutside : batch.c + m.c;
  } else {
    const Offsets n = offsets_within(layout.labels.n, in_band / height * kSide + line, layout.n);
    b.line_offsets[line] = n.b == kOutside ? kOutside : batch.b + n.b;
    b.c_offsets[line] = n.c;
  }
}

template <class Core>
__device__ void locate_depth(const ContractionLayout& layout, Index first, Staging<Core>& a,
                             Staging<Core>& b) {
  const int thread = thread_in_block();
  if (thread >= kDepth<typename Core::Value>) return;
  const Offsets k = offsets_within(layout.labels.k, first + thread, layout.k);
  a.k_offsets[thread] = k.a;
  b.k_offsets[thread] = k.b;
}

/// One block for each SM: the 128 registers that a second would leave each thread are too few.
template <class Core, class T = typename Core::Value>
__global__ void __launch_bounds__(kThreads, 1)
    contract_tiles(const __grid_constant__ ContractionLayout layout, const T* a, const T* b, T* c) {
  __shared__ Staging<Core> left;
  __shared__ Staging<Core> right;
  for (Index tile = blockIdx.x; tile < tiles_of(layout); tile += gridDim.x) {
    locate_lines(layout, tile, left, right);
    locate_depth(layout, 0, left, right);
    __syncthreads();  // the offsets are in place
    auto a_packs = left.fetch(a, layout.a);
    auto b_packs = right.fetch(b, layout.b);
    Core core;
    for (Index k = 0; k < layout.k; k += kDepth<T>) {
      __syncthreads();  // the last tiles and offsets have been read
      left.put(a_packs, layout.a);
      right.put(b_packs, layout.b);
      locate_depth(layout, k + kDepth<T>, left, right);
      __syncthreads();  // the tiles are in place
      a_packs = left.fetch(a, layout.a);
      b_packs = right.fetch(b, layout.b);
      core.multiply(left.tile, layout.a.along_k, right.tile, layout.b.along_k);
    }
    core.for_each_sum([&](int row, int column, float sum) {
      const Index m = left.c_offsets[row];
      const Index n = right.c_offsets[column];
      if (m != kOutside && n != kOutside) store(c + (m + n), sum);
    });
    __syncthreads();  // C's offsets have been read
  }
}

template <class T>
void contract_as(const Chip& chip, ContractionRung rung, const StridedContraction& shape, const T* a,
                 const T* b, T* c) {
  const ContractionLayout layout =
      lay_out(shape, Pack<T>::kSize, past_boundary(a) == 0, past_boundary(b) == 0);
  if (layout.swapped) std::swap(a, b);
  const Index outputs = layout.batch * layout.m * layout.n;
  if (outputs == 0) return;
  const int tile_blocks = grid_for(chip, tiles_of(layout));
  if (rung == ContractionRung::thread_per_output) {
    launch(contract_thread_per_output<T>, grid_for(chip, pieces(outputs, kThreads)), kThreads, layout, a, b,
           c);
  } else if (rung == ContractionRung::tiled) {
    launch(contract_tiles<ScalarCore<T>>, tile_blocks, kThreads, layout, a, b, c);
  } else if constexpr (std::is_same_v<T, Bf16>) {
    launch(contract_tiles<TensorCore>, tile_blocks, kThreads, layout, a, b, c);
  }
}

}  // namespace

void contract(const Chip& chip, ContractionRung rung, Element element, const StridedContraction& shape,
              const void* a, const void* b, void* c) {
  if (rung == ContractionRung::tensor_core && element != Element::bf16) {
    throw InputError("the tensor_core contraction takes bf16, not fp32; use the tiled one");
  }
  with_type(element, [&]<class T>(T) {
    contract_as(chip, rung, shape, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(c));
  });
}

}  // namespace shardline::gpu
