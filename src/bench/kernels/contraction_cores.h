#pragma once

// Two ways for a block's four warps to multiply tiles in shared memory. A core adds one product of tiles to
// its thread's sums (`multiply`), and says where in C's tile those belong (`for_each_sum`).

#include "bench/kernels/contraction_tiling.h"
#include "bench/kernels/elements.h"
#include "bench/kernels/grid.h"

namespace shardline::gpu {

constexpr int kTileThreads = 4 * kWarp;
constexpr int kWarpSide = kSide / 2;  ///< each warp holds a quarter of C's tile

/// A place in an operand's tile: a line is one value of m or of n.
struct Spot {
  int line;
  int k;
};

/// kSide lines by kDepth values of k. Packs stay whole, so a row is a line if the operand is read along k,
/// and a value of k if not.
template <class T, bool kAlongK>
struct OperandTile {
  static constexpr int kSize = Pack<T>::kSize;
  static constexpr int kDepth = kDepthInPacks * kSize;
  static constexpr int kRowPacks = kAlongK ? kDepthInPacks : kSide / kSize;

  std::array<Pack<T>, std::size_t{kSide} * kDepthInPacks> packs;

  /// The XOR puts the same pack of eight neighbouring rows in different banks.
  __device__ static int place(Spot spot) {
    const auto row = static_cast<unsigned>(kAlongK ? spot.line : spot.k);
    const auto pack = static_cast<unsigned>(kAlongK ? spot.k : spot.line) / kSize;
    return static_cast<int>(row * kRowPacks + (pack ^ (row % 8)));
  }

  /// Four neighbours in a row, from a multiple of four.
  __device__ std::array<float, 4> quad(Spot spot) const {
    const Pack<T>& stored = packs[place(spot)];
    const int word = ((kAlongK ? spot.k : spot.line) & 4) / 2;
    const Pack<T> pack = kSize == 4 ? stored : Pack<T>{{stored.words[word], stored.words[word + 1]}};
    return {pack[0], pack[1], pack[2], pack[3]};
  }
};

/// Each thread holds 8 x 16 sums, so that 24 reads of shared memory feed 512 multiply-adds.
template <class T, bool kAAlongK, bool kBAlongK>
class ScalarCore {
 public:
  using Value = T;
  using ATile = OperandTile<T, kAAlongK>;
  using BTile = OperandTile<T, kBAlongK>;

  __device__ void multiply(const ATile& a, const BTile& b) {
#pragma unroll 1
    for (int k = 0; k < ATile::kDepth; k += 4) {
      const std::array left{square(a, row(0), row(1) - row(0), k), square(a, row(4), row(1) - row(0), k)};
#pragma unroll
      for (int j = 0; j < kColumns; j += 4) {
        const Square right = square(b, column(j), column(1) - column(0), k);
#pragma unroll
        for (int term = 0; term < 4 * kRows * 4; ++term) {
          const int depth = term / (kRows * 4);
          const int i = term % kRows;
          const int next = term / kRows % 4;
          sums_[i][j + next] += left[i / 4][i % 4][depth] * right[next][depth];
        }
      }
    }
  }

  template <class Visit>
  __device__ void for_each_sum(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kRows * kColumns; ++i)
      visit(row(i / kColumns), column(i % kColumns), sums_[i / kColumns][i % kColumns]);
  }

 private:
  static constexpr int kRows = 8;
  static constexpr int kColumns = 16;
  using Square = std::array<std::array<float, 4>, 4>;  // [line][k]

  /// Four of this thread's lines, `gap` apart, at four values of k.
  template <bool kAlongK>
  __device__ static Square square(const OperandTile<T, kAlongK>& tile, int line, int gap, int k) {
    Square values;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const std::array<float, 4> quad = tile.quad(kAlongK ? Spot{line + i * gap, k} : Spot{line, k + i});
#pragma unroll
      for (int j = 0; j < 4; ++j) values[kAlongK ? i : j][kAlongK ? j : i] = quad[j];
    }
    return values;
  }

  /// The `i`th line of one of `lanes` lanes. Their reads are neighbours, and so do not collide.
  __device__ static int line_of(bool along_k, int lane, int lanes, int i) {
    return along_k ? i * lanes + lane : (i / 4 * lanes + lane) * 4 + i % 4;
  }
  __device__ int row(int i) const { return warp_ / 2 * kWarpSide + line_of(kAAlongK, lane_ / 4, 8, i); }
  __device__ int column(int i) const { return warp_ % 2 * kWarpSide + line_of(kBAlongK, lane_ % 4, 4, i); }

  int warp_ = thread_in_block() / kWarp;
  int lane_ = thread_in_block() % kWarp;
  std::array<std::array<float, kColumns>, kRows> sums_{};
};

/// Each warp holds 4 x 8 of the tensor core's 16 x 8 sums, so that 8 loads of matrices feed 32 products.
template <class T, bool kAAlongK, bool kBAlongK>
class TensorCore {
 public:
  using Value = T;
  using ATile = OperandTile<T, kAAlongK>;
  using BTile = OperandTile<T, kBAlongK>;

  __device__ void multiply(const ATile& a, const BTile& b) {
#pragma unroll
    for (int k = 0; k < ATile::kDepth; k += 16) {
      std::array<Fragment, 4> columns;
#pragma unroll
      for (int j = 0; j < 4; ++j) columns[j] = fragment(b, {left_ + 16 * j, k}, lane_ / 16, lane_ / 8 % 2);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const Fragment rows = fragment(a, {top_ + 16 * i, k}, lane_ / 8 % 2, lane_ / 16);
#pragma unroll
        for (int j = 0; j < 8; ++j) {
          const int first = j % 2 * 2;
          mma_m16n8k16(sums_[i][j], rows, {columns[j / 2][first], columns[j / 2][first + 1]});
        }
      }
    }
  }

  template <class Visit>
  __device__ void for_each_sum(Visit visit) const {
#pragma unroll
    for (int sum = 0; sum < 128; ++sum) {
      const int i = sum / 32;
      const int j = sum / 4 % 8;
      const int part = sum % 4;
      visit(top_ + 16 * i + lane_ / 4 + part / 2 * 8, left_ + 8 * j + lane_ % 4 * 2 + part % 2,
            sums_[i][j][part]);
    }
  }

 private:
  using Fragment = std::array<std::uint32_t, 4>;

  /// 16 lines by 16 values of k, as four 8 x 8 matrices. Each eight lanes name one by its halves, in the
  /// order in which the product takes its registers, so that none needs moving.
  template <bool kAlongK>
  __device__ Fragment fragment(const OperandTile<T, kAlongK>& tile, Spot corner, int line_half,
                               int k_half) const {
    Spot spot{corner.line + line_half * 8, corner.k + k_half * 8};
    (kAlongK ? spot.line : spot.k) += lane_ % 8;
    return load_matrices(&tile.packs[OperandTile<T, kAlongK>::place(spot)], !kAlongK);
  }

  int lane_ = thread_in_block() % kWarp;
  int top_ = thread_in_block() / kWarp / 2 * kWarpSide;
  int left_ = thread_in_block() / kWarp % 2 * kWarpSide;
  std::array<std::array<std::array<float, 4>, 8>, 4> sums_{};
};

}  // namespace shardline::gpu
