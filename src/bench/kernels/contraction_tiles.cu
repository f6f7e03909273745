// Rungs 2 and 3 of the contraction, for any strides. A block copies tiles of both operands into shared
// memory, two steps ahead of the pair that its core multiplies.

#include "bench/kernels/contraction_cores.h"
#include "bench/kernels/contraction_offsets.h"
#include "bench/kernels/contraction_rungs.h"

namespace shardline::gpu {
namespace {

constexpr int kStages = 3;
constexpr int kTileSums = kSide * kSide;

template <class T>
struct TileWork {
  ContractionLayout layout;
  TileGrid<Index> tiles;
  DepthSteps steps;
  const T* a;
  const T* b;
  T* c;
  float* slice_sums;  ///< [slice][tile][row][column], if k is split
};

using LineOffsets = std::array<Index, kSide>;

/// C's tile on its way out. The padding spreads a column over the banks.
struct Outbox {
  std::array<std::array<Pack<float>, kSide / 4 + 1>, kSide> rows;
  LineOffsets row_offsets;
  LineOffsets column_offsets;
};

template <class Core>
struct TileMemory {
  struct Stage {
    typename Core::ATile a;
    typename Core::BTile b;
  };
  union {
    std::array<Stage, kStages> stages;
    Outbox outbox;
  };
  LineOffsets a_lines;
  LineOffsets b_lines;
};

/// The offsets of this thread's line of m and of n. One past the edge stands for the first, which is safe to
/// read; its sums are not stored.
template <class T>
__device__ std::array<Offsets, 2> locate_lines(const TileWork<T>& work, TileGrid<Index>::Place place) {
  const ContractionLayout& layout = work.layout;
  const Offsets batch = offsets_of(layout.labels.batch, place.batch);
  const Index row = place.row * kSide + thread_in_block();
  const Index column = place.column * kSide + thread_in_block();
  const Offsets m = offsets_of(layout.labels.m, row < layout.m ? row : 0);
  const Offsets n = offsets_of(layout.labels.n, column < layout.n ? column : 0);
  return {Offsets{batch.a + m.a, 0, batch.c + m.c}, Offsets{0, batch.b + n.b, n.c}};
}

/// One operand's share of one step along k.
template <class T>
struct Source {
  const T* start;  ///< at the step's first value of k
  Index k_stride;
  int depth;  ///< how many values of k are there; zeros stand for the rest
};

/// Neighbouring threads follow the way that the operand is read.
template <class T, bool kAlongK>
__device__ Spot spot_of_pack(int round) {
  using Tile = OperandTile<T, kAlongK>;
  const int row = round * (kTileThreads / Tile::kRowPacks) + thread_in_block() / Tile::kRowPacks;
  const int along = thread_in_block() % Tile::kRowPacks * Tile::kSize;
  return kAlongK ? Spot{row, along} : Spot{along, row};
}

/// In two halves: all the addresses at once would take more registers than the core leaves.
template <class T, bool kAlongK>
__device__ void copy_wide(OperandTile<T, kAlongK>& tile, const LineOffsets& lines, Source<T> source) {
  constexpr int kHalf = kDepthInPacks / 2;
  const Index k_stride = kAlongK ? 1 : source.k_stride;
#pragma unroll 1
  for (int first = 0; first < kDepthInPacks; first += kHalf) {
    std::array<Index, kHalf> offsets;
#pragma unroll
    for (int i = 0; i < kHalf; ++i) {
      const Spot spot = spot_of_pack<T, kAlongK>(first + i);
      offsets[i] = lines[spot.line] + spot.k * k_stride;
    }
#pragma unroll
    for (int i = 0; i < kHalf; ++i) {
      const Spot spot = spot_of_pack<T, kAlongK>(first + i);
      start_copy(&tile.packs[tile.place(spot)], source.start + offsets[i], spot.k < source.depth);
    }
  }
}

/// An operand that is not made of aligned packs goes through registers, an element at a time.
template <class T, bool kAlongK>
__device__ void copy_narrow(OperandTile<T, kAlongK>& tile, const LineOffsets& lines, Source<T> source) {
#pragma unroll 1
  for (int round = 0; round < kDepthInPacks; ++round) {
    const Spot spot = spot_of_pack<T, kAlongK>(round);
    Pack<T> pack{};
#pragma unroll
    for (int i = 0; i < Pack<T>::kSize; ++i) {
      const int k = spot.k + (kAlongK ? i : 0);
      const Index line = lines[spot.line + (kAlongK ? 0 : i)];
      if (k < source.depth) pack.load_one(i, source.start + (line + k * source.k_stride));
    }
    tile.packs[tile.place(spot)] = pack;
  }
}

/// Walks k. A step stays within one run of k's innermost label, where offsets need no division.
template <class Core, class T = typename Core::Value>
class StageFiller {
 public:
  __device__ StageFiller(const TileWork<T>& work, Index first_step)
      : work_(work),
        run_(first_step / work.steps.per_run),
        along_(first_step % work.steps.per_run * kDepth),
        run_offsets_(offsets_of(work.layout.labels.k, work.layout.labels.k.count - 1, run_)) {}

  __device__ void fill_next(TileMemory<Core>& memory, int stage) {
    const DepthSteps& steps = work_.steps;
    if (along_ >= steps.run_length) {
      along_ = 0;
      run_offsets_ = offsets_of(work_.layout.labels.k, work_.layout.labels.k.count - 1, ++run_);
    }
    const int depth = static_cast<int>(std::min(Index{kDepth}, steps.run_length - along_));
    copy(memory.stages[stage].a, memory.a_lines, work_.layout.a.wide,
         {work_.a + (run_offsets_.a + along_ * steps.a_stride), steps.a_stride, depth});
    copy(memory.stages[stage].b, memory.b_lines, work_.layout.b.wide,
         {work_.b + (run_offsets_.b + along_ * steps.b_stride), steps.b_stride, depth});
    along_ += kDepth;
  }

 private:
  static constexpr int kDepth = Core::ATile::kDepth;

  template <class Tile>
  __device__ static void copy(Tile& tile, const LineOffsets& lines, bool wide, Source<T> source) {
    if (wide) {
      copy_wide(tile, lines, source);
    } else {
      copy_narrow(tile, lines, source);
    }
  }

  const TileWork<T>& work_;
  Index run_;
  Index along_;
  Offsets run_offsets_;
};

template <class Core, class T>
__device__ void multiply_slice(const TileWork<T>& work, Index slice, TileMemory<Core>& memory, Core& core) {
  const Index first = slice * work.steps.per_slice;
  const Index steps = std::min(work.steps.per_slice, work.steps.count - first);
  StageFiller<Core> filler(work, first);
#pragma unroll 1
  for (int stage = 0; stage < kStages - 1; ++stage) {
    if (stage < steps) filler.fill_next(memory, stage);
    commit_copies();
  }
  int stage = 0;
#pragma unroll 1
  for (Index left = steps; left > 0; --left) {
    wait_for_copies<kStages - 2>();
    __syncthreads();  // this stage is in place, and the one before has been read
    if (left >= kStages) filler.fill_next(memory, stage == 0 ? kStages - 1 : stage - 1);
    commit_copies();
    core.multiply(memory.stages[stage].a, memory.stages[stage].b);
    stage = stage == kStages - 1 ? 0 : stage + 1;
  }
}

/// Neighbouring threads store neighbouring packs of a row, whatever the core's order of sums.
template <class T>
__device__ void store_tile(const TileWork<T>& work, TileGrid<Index>::Place place, const Outbox& outbox) {
  constexpr int kSize = Pack<T>::kSize;
  const int rows = static_cast<int>(std::min(Index{kSide}, work.layout.m - place.row * kSide));
  const int each = work.layout.c_wide ? kSize : 1;
  const int column = thread_in_block() * each % kSide;
  if (place.column * kSide + column >= work.layout.n) return;
  T* top = work.c + outbox.column_offsets[column];
  if (!work.layout.c_wide) {
    for (int row = 0; row < rows; ++row)
      store(top + outbox.row_offsets[row], outbox.rows[row][column / 4][column % 4]);
    return;
  }
#pragma unroll 4
  for (int row = thread_in_block() * kSize / kSide; row < rows; row += kSize)
    store_pack(top + outbox.row_offsets[row], &outbox.rows[row][column / 4]);
}

template <class Core, class T = typename Core::Value>
__global__ void __launch_bounds__(kTileThreads, kTileBlocksPerSm)
    contract_tiles(const __grid_constant__ TileWork<T> work) {
  auto& memory = shared_memory<TileMemory<Core>>();
  const int thread = thread_in_block();
  for (Index task = blockIdx.x; task < work.tiles.count() * work.steps.slices; task += gridDim.x) {
    const auto place = work.tiles.place_of(task % work.tiles.count());
    const std::array<Offsets, 2> lines = locate_lines(work, place);
    memory.a_lines[thread] = lines[0].a;
    memory.b_lines[thread] = lines[1].b;
    __syncthreads();  // the offsets are in place, and the last outbox has been read
    Core core;
    multiply_slice(work, task / work.tiles.count(), memory, core);
    __syncthreads();  // the stages have been read, so the outbox may take their place
    Outbox& outbox = memory.outbox;
    core.for_each_sum([&](int row, int column, float sum) {
      outbox.rows[row][column / 4].words[column % 4] = __float_as_uint(sum);
    });
    const auto [m, n] = locate_lines(work, place);  // again, as the core has no registers to spare
    outbox.row_offsets[thread] = m.c;
    outbox.column_offsets[thread] = n.c;
    __syncthreads();  // the outbox is full
    if (work.steps.slices == 1) {
      store_tile(work, place, outbox);
      continue;
    }
#pragma unroll 4
    for (int at = thread * 4; at < kTileSums; at += kTileThreads * 4)
      store_pack(work.slice_sums + (task * kTileSums + at), &outbox.rows[at / kSide][at % kSide / 4]);
  }
}

/// A thread for each element of each tile adds its slices in a fixed order, so the result never varies.
template <class T>
__global__ void add_tile_slices(const __grid_constant__ TileWork<T> work) {
  const ContractionLayout& layout = work.layout;
  const Index at = thread_in_grid();
  const auto place = work.tiles.place_of(at / kTileSums);
  const Index row = place.row * kSide + at % kTileSums / kSide;
  const Index column = place.column * kSide + at % kSide;
  if (row >= layout.m || column >= layout.n) return;
  float sum = 0;
#pragma unroll 8
  for (Index slice = 0; slice < work.steps.slices; ++slice)
    sum += load(work.slice_sums + (slice * work.tiles.count() * kTileSums + at));
  const Index offset = offsets_of(layout.labels.batch, place.batch).c + offsets_of(layout.labels.m, row).c +
                       offsets_of(layout.labels.n, column).c;
  store(work.c + offset, sum);
}

template <template <class, bool, bool> class Core, class T>
void launch_tiles(const Chip& chip, const ContractionLayout& layout, const T* a, const T* b, T* c) {
  const TileWork<T> work{layout,
                         {layout.batch, pieces(layout.m, kSide), pieces(layout.n, kSide)},
                         cut_depth(chip, layout, Pack<T>::kSize),
                         a,
                         b,
                         c,
                         chip.scratch};
  const int blocks = grid_for(chip, work.tiles.count() * work.steps.slices);
  with_walks(layout, [&](auto a_along_k, auto b_along_k) {
    using Chosen = Core<T, decltype(a_along_k)::value, decltype(b_along_k)::value>;
    launch_with<TileMemory<Chosen>>(contract_tiles<Chosen>, blocks, kTileThreads, work);
  });
  if (work.steps.slices == 1) return;
  launch(add_tile_slices<T>, static_cast<int>(work.tiles.count() * kTileSums / kThreads), kThreads, work);
}

}  // namespace

void contract_tiled(const Chip& chip, const ContractionLayout& layout, const float* a, const float* b,
                    float* c) {
  launch_tiles<ScalarCore>(chip, layout, a, b, c);
}

void contract_tiled(const Chip& chip, const ContractionLayout& layout, const Bf16* a, const Bf16* b,
                    Bf16* c) {
  launch_tiles<ScalarCore>(chip, layout, a, b, c);
}

void contract_tensor_core(const Chip& chip, const ContractionLayout& layout, const Bf16* a, const Bf16* b,
                          Bf16* c) {
  launch_tiles<TensorCore>(chip, layout, a, b, c);
}

}  // namespace shardline::gpu
