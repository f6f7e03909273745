// Rung 4 of the contraction, for Hopper. A block stays on its SM and takes tiles in turn. One thread has the
// copy engine fill a ring of stages, and the other warpgroups multiply straight from those, each for 64 rows
// of the tile.

#include "bench/kernels/contraction_offsets.h"
#include "bench/kernels/contraction_rungs.h"
#include "bench/kernels/hopper_intrinsics.h"

namespace shardline::gpu {
namespace {

constexpr int kGroupWarps = 4;
constexpr int kWarpRows = 16;

template <int kRows>
struct alignas(kSwizzleBytes) Box {
  std::array<std::array<std::uint32_t, kBoxWidth / 2>, kRows> rows;
};

/// 64 lines by 64 values of k, whichever way they are read.
using OperandBox = Box<kBoxWidth>;

/// As many stages as fit in an SM's 227 KiB, for tiles of kRows by kColumns.
template <int kTileRows, int kTileColumns>
struct RingMemory {
  static constexpr int kRows = kTileRows;
  static constexpr int kColumns = kTileColumns;
  static constexpr int kMultiplyingWarps = kRows / kWarpRows;
  static constexpr int kBlockThreads = (kMultiplyingWarps + kGroupWarps) * kWarp;
  /// One instruction's sums must fit in the registers that a thread starts with.
  static constexpr int kProductColumns = kBlockThreads < 512 ? kColumns : 128;
  static constexpr int kOutboxes = 2;
  static constexpr int kRingStages = (226 * 1024 / kBoxRowBytes - kOutboxes * kRows) / (kRows + kColumns);
  struct Stage {
    std::array<OperandBox, kRows / kBoxWidth> a;
    std::array<OperandBox, kColumns / kBoxWidth> b;
  };
  std::array<Stage, kRingStages> stages;
  std::array<std::array<Box<kWarpRows>, kOutboxes>, kMultiplyingWarps> outboxes;
  std::array<PhaseBarrier, kRingStages> filled;
  std::array<PhaseBarrier, kRingStages> emptied;
};

template <int kRingStages>
struct RingCursor {
  int stage = 0;
  int lap = 0;  ///< modulo 2

  __device__ void advance() {
    if (++stage < kRingStages) return;
    stage = 0;
    lap ^= 1;
  }
};

struct RingWork {
  BoxMap a;
  BoxMap b;
  BoxMap c;
  TileGrid<int> tiles;
  int inner_batches;
  int k;

  __device__ BoxCorner corner(int along, int across, int batch) const {
    return {along, across, batch % inner_batches, batch / inner_batches};
  }
};

/// Along k, one tall box holds all the lines.
template <bool kAlongK, std::size_t kBoxes>
__device__ void load_operand(std::array<OperandBox, kBoxes>& boxes, const BoxMap& map, BoxCorner corner,
                             int k, PhaseBarrier& filled) {
  const int line = corner[0];
#pragma unroll
  for (int i = 0; i < (kAlongK ? 1 : int{kBoxes}); ++i) {
    corner[kAlongK ? 0 : 1] = k;
    corner[kAlongK ? 1 : 0] = line + i * kBoxWidth;
    start_box_load(&boxes[i], map, corner, filled);
  }
}

template <class Ring, bool kAAlongK, bool kBAlongK>
__device__ void fill_ring(const RingWork& work, Ring& memory) {
  RingCursor<Ring::kRingStages> cursor;
  for (int tile = block_in_grid(); tile < work.tiles.count(); tile += blocks_in_grid()) {
    const auto place = work.tiles.place_of(tile);
    const BoxCorner a_corner = work.corner(place.row * Ring::kRows, 0, place.batch);
    const BoxCorner b_corner = work.corner(place.column * Ring::kColumns, 0, place.batch);
#pragma unroll 1
    for (int k = 0; k < work.k; k += kBoxWidth, cursor.advance()) {
      auto& stage = memory.stages[cursor.stage];
      PhaseBarrier& filled = memory.filled[cursor.stage];
      memory.emptied[cursor.stage].wait_past(cursor.lap ^ 1);  // passes at once on the first lap
      filled.arrive_expecting(sizeof(stage));
      load_operand<kAAlongK>(stage.a, work.a, a_corner, k, filled);
      load_operand<kBAlongK>(stage.b, work.b, b_corner, k, filled);
    }
  }
}

template <bool kAlongK>
__device__ SharedOperand operand_at(const OperandBox& box, int k) {
  return {kAlongK ? &box.rows[0][k / 2] : box.rows[k].data(), sizeof(OperandBox)};
}

/// A warp rounds its rows into boxes, which the copy engine stores while the next tile is multiplied.
template <int kColumns, std::size_t kOutboxes>
__device__ void store_rows(const WarpgroupSums<kColumns>& sums,
                           std::array<Box<kWarpRows>, kOutboxes>& outboxes, const BoxMap& map,
                           BoxCorner corner) {
  static_assert(kColumns / kBoxWidth % kOutboxes == 0, "each tile must start at the first outbox");
  const int lane = thread_in_block() % kWarp;
#pragma unroll
  for (int box = 0; box < kColumns / kBoxWidth; ++box, corner[0] += kBoxWidth) {
    Box<kWarpRows>& outbox = outboxes[box % kOutboxes];
    if (lane == 0) wait_for_box_stores<kOutboxes - 1>();
    __syncwarp();  // the outbox has been read
#pragma unroll
    for (int pair = 0; pair < 16; ++pair) {
      const int sum = box * 32 + pair * 2;
      const int pack = (pair / 2) ^ (lane / 4);
      outbox.rows[lane / 4 + pair % 2 * 8][pack * 4 + lane % 4] = round_pair(sums[sum], sums[sum + 1]);
    }
    show_to_copy_engine();
    __syncwarp();  // the outbox is full
    if (lane == 0) start_box_store(&outbox, map, corner);
  }
}

template <class Ring, bool kAAlongK, bool kBAlongK>
__device__ void drain_ring(const RingWork& work, Ring& memory, int warp) {
  constexpr int kColumns = Ring::kColumns;
  const bool leads = thread_in_block() % kWarp == 0;
  RingCursor<Ring::kRingStages> cursor;
  WarpgroupSums<kColumns> sums{};
  for (int tile = block_in_grid(); tile < work.tiles.count(); tile += blocks_in_grid()) {
    const auto place = work.tiles.place_of(tile);
    const BoxCorner corner =
        work.corner(place.column * kColumns, place.row * Ring::kRows + warp * kWarpRows, place.batch);
    int previous = 0;
#pragma unroll 1
    for (int k = 0; k < work.k; k += kBoxWidth, cursor.advance()) {
      const auto& stage = memory.stages[cursor.stage];
      memory.filled[cursor.stage].wait_past(cursor.lap);
      begin_products();
#pragma unroll
      for (int part = 0; part < kBoxWidth; part += 16) {
#pragma unroll
        for (int column = 0; column < kColumns; column += Ring::kProductColumns) {
          start_product<Ring::kProductColumns, kAAlongK, kBAlongK>(
              &sums[column / 2], operand_at<kAAlongK>(stage.a[warp / kGroupWarps], part),
              operand_at<kBAlongK>(stage.b[column / kBoxWidth], part), k + part > 0);
        }
      }
      commit_products();
      wait_for_products<1>(sums);  // this stage's products keep the tensor cores busy meanwhile
      if (k > 0 && leads) memory.emptied[previous].arrive();
      previous = cursor.stage;
    }
    wait_for_products<0>(sums);
    if (leads) memory.emptied[previous].arrive();
    store_rows<kColumns>(sums, memory.outboxes[warp], work.c, corner);
  }
  if (leads) wait_for_box_stores<0>();  // shared memory must outlast them
}

template <class Ring, bool kAAlongK, bool kBAlongK>
__global__ void __launch_bounds__(Ring::kBlockThreads, 1)
    contract_ring(const __grid_constant__ RingWork work) {
  auto& memory = shared_memory<Ring>();
  const int thread = thread_in_block();
  const bool fills = thread == Ring::kMultiplyingWarps * kWarp;
  if (fills) {
    prefetch_map(work.a);
    prefetch_map(work.b);
    prefetch_map(work.c);
    for (PhaseBarrier& barrier : memory.filled) barrier.start(1);
    for (PhaseBarrier& barrier : memory.emptied) barrier.start(Ring::kMultiplyingWarps);
    show_to_copy_engine();
  }
  __syncthreads();  // the ring's barriers are ready
  const int warp = same_in_warp(thread / kWarp);
  // The sums need more than an even share of the SM's 512 registers for each place in a warpgroup.
  constexpr int kFillerRegisters = 32;
  if (warp < Ring::kMultiplyingWarps) {
    take_registers<(512 - kFillerRegisters) * kGroupWarps / Ring::kMultiplyingWarps / 32 * 32>();
    drain_ring<Ring, kAAlongK, kBAlongK>(work, memory, warp);
  } else {
    keep_registers<kFillerRegisters>();
    if (fills) fill_ring<Ring, kAAlongK, kBAlongK>(work, memory);
  }
}

template <class Ring>
void launch_ring(const Chip& chip, const ContractionLayout& layout, const Bf16* a, const Bf16* b, Bf16* c) {
  const auto map = [](BoxedTensor tensor, const Bf16* start, int box_rows) {
    tensor.start = start;
    tensor.box_rows = box_rows;
    return map_boxes(tensor);
  };
  const std::array<BoxedTensor, 3> tensors = boxed_tensors(layout);
  const RingWork work{map(tensors[0], a, layout.a.along_k ? Ring::kRows : kBoxWidth),
                      map(tensors[1], b, layout.b.along_k ? Ring::kColumns : kBoxWidth),
                      map(tensors[2], c, kWarpRows),
                      {static_cast<int>(layout.batch), static_cast<int>(pieces(layout.m, Ring::kRows)),
                       static_cast<int>(pieces(layout.n, Ring::kColumns))},
                      static_cast<int>(tensors[2].sizes[2]),
                      static_cast<int>(layout.k)};
  with_walks(layout, [&](auto a_along_k, auto b_along_k) {
    launch_with<Ring>(contract_ring<Ring, decltype(a_along_k)::value, decltype(b_along_k)::value>,
                      grid_for(chip, work.tiles.count(), 1), Ring::kBlockThreads, work);
  });
}

}  // namespace

void contract_warpgroup(const Chip& chip, const ContractionLayout& layout, const Bf16* a, const Bf16* b,
                        Bf16* c) {
  const TileShape tile = warpgroup_tile(chip, layout);
  if (tile.rows == 192) {
    launch_ring<RingMemory<192, 256>>(chip, layout, a, b, c);
  } else if (tile.columns == 256) {
    launch_ring<RingMemory<128, 256>>(chip, layout, a, b, c);
  } else {
    launch_ring<RingMemory<128, 128>>(chip, layout, a, b, c);
  }
}

}  // namespace shardline::gpu
