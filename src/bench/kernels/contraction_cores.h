#pragma once

// Two ways for a block to multiply tiles in shared memory. A core says how a tile is stored (`Tile`, `put`),
// adds one product of tiles to its thread's sums (`multiply`), and says where in C's tile those belong.

#include "bench/kernels/elements.h"
#include "bench/kernels/grid.h"

namespace shardline::gpu {

/// C's tile is kSide x kSide. An operand's is kSide lines, of m or n, by kDepth values of k.
constexpr int kSide = 128;
template <class T>
constexpr int kDepth = 4 * Pack<T>::kSize;

/// A place in an operand's tile.
struct Spot {
  int line;
  int k;
};

/// Each thread holds 8 x 8 sums, so that 16 values from shared memory feed 64 multiply-adds.
template <class T>
class ScalarCore {
 public:
  using Value = T;
  /// [k][line]. The padding spreads a pack that runs along k over the banks.
  struct alignas(16) Tile {
    std::array<std::array<float, kSide + 4>, kDepth<T>> values;
  };

  __device__ static void put(Tile& tile, bool along_k, Spot spot, const Pack<T>& pack) {
#pragma unroll
    for (int i = 0; i < Pack<T>::kSize; ++i) {
      tile.values[spot.k + (along_k ? i : 0)][spot.line + (along_k ? 0 : i)] = pack[i];
    }
  }

  __device__ void multiply(const Tile& a, bool /*a_along_k*/, const Tile& b, bool /*b_along_k*/) {
#pragma unroll 4
    for (int k = 0; k < kDepth<T>; ++k) {
      std::array<float, kEach> left;
      std::array<float, kEach> right;
#pragma unroll
      for (int i = 0; i < kEach; ++i) {
        left[i] = a.values[k][row(i)];
        right[i] = b.values[k][column(i)];
      }
#pragma unroll
      for (int i = 0; i < kEach * kEach; ++i) sums_[i] += left[i / kEach] * right[i % kEach];
    }
  }

  template <class Visit>
  __device__ void for_each_sum(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kEach * kEach; ++i) visit(row(i / kEach), column(i % kEach), sums_[i]);
  }

 private:
  static constexpr int kEach = 8;
  static constexpr int kAcross = kSide / kEach;

  /// Two runs of four, half a tile apart: each is one 16-byte read, and a warp's do not collide.
  __device__ int row(int i) const { return thread_ / kAcross * 4 + i / 4 * (kSide / 2) + i % 4; }
  __device__ int column(int i) const { return thread_ % kAcross * 4 + i / 4 * (kSide / 2) + i % 4; }

  int thread_ = thread_in_block();
  std::array<float, std::size_t{kEach} * kEach> sums_{};
};

/// Each warp holds 64 x 32 sums, as 4 x 4 of the tensor core's 16 x 8.
class TensorCore {
 public:
  using Value = Bf16;
  /// Packs stay whole: [line][k] or [k][line], as the operand is read. One pack of padding in each row puts
  /// the eight rows of a matrix load in different banks.
  static constexpr int kPack = Pack<Bf16>::kSize;
  static constexpr int kPitchAlongK = kDepth<Bf16> / kPack + 1;
  static constexpr int kPitchAlongLines = kSide / kPack + 1;
  using Tile = std::array<Pack<Bf16>, std::max(kSide* kPitchAlongK, kDepth<Bf16>* kPitchAlongLines)>;

  __device__ static void put(Tile& tile, bool along_k, Spot spot, const Pack<Bf16>& pack) {
    tile[place(along_k, spot)] = pack;
  }

  __device__ void multiply(const Tile& a, bool a_along_k, const Tile& b, bool b_along_k) {
#pragma unroll
    for (int k = 0; k < kDepth<Bf16>; k += 16) {
      const Fragment near = fragment(b, b_along_k, {left_, k});
      const Fragment far = fragment(b, b_along_k, {left_ + 16, k});
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Fragment rows = fragment(a, a_along_k, {top_ + 16 * i, k});
        mma_m16n8k16(sums_[i][0], rows, {near[0], near[2]});
        mma_m16n8k16(sums_[i][1], rows, {near[1], near[3]});
        mma_m16n8k16(sums_[i][2], rows, {far[0], far[2]});
        mma_m16n8k16(sums_[i][3], rows, {far[1], far[3]});
      }
    }
  }

  template <class Visit>
  __device__ void for_each_sum(Visit visit) const {
#pragma unroll
    for (int sum = 0; sum < 64; ++sum) {
      const int i = sum / 16;
      const int j = sum / 4 % 4;
      const int part = sum % 4;
      visit(top_ + 16 * i + lane_ / 4 + part / 2 * 8, left_ + 8 * j + lane_ % 4 * 2 + part % 2,
            sums_[i][j][part]);
    }
  }

 private:
  using Fragment = std::array<std::uint32_t, 4>;

  __device__ static int place(bool along_k, Spot spot) {
    return along_k ? spot.line * kPitchAlongK + spot.k / kPack
                   : spot.k * kPitchAlongLines + spot.line / kPack;
  }

  /// 16 lines by 16 values of k, as four 8 x 8 matrices: both halves of the lines for the first half of k,
  /// then for the second.
  __device__ Fragment fragment(const Tile& tile, bool along_k, Spot corner) const {
    const int matrix = lane_ / 8;
    Spot spot{corner.line + matrix % 2 * 8, corner.k + matrix / 2 * 8};
    spot.line += along_k ? lane_ % 8 : 0;
    spot.k += along_k ? 0 : lane_ % 8;
    return load_matrices(&tile[place(along_k, spot)], !along_k);
  }

  int lane_ = thread_in_block() % kWarp;
  int top_ = thread_in_block() / kWarp / 4 * 64;
  int left_ = thread_in_block() / kWarp % 4 * 32;
  std::array<std::array<std::array<float, 4>, 4>, 4> sums_{};
};

}  // namespace shardline::gpu
