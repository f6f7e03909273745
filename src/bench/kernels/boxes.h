#pragma once

// How Hopper's copy engine and its warpgroup products see memory. In shared memory a box is rows of 128
// bytes, in which the place of each 16 bytes is XORed with the row's number modulo 8.

#include <array>
#include <cstdint>

namespace shardline::gpu {

constexpr int kBoxWidth = 64;  ///< bf16 values in a row
constexpr int kBoxRowBytes = 2 * kBoxWidth;
constexpr int kSwizzleBytes =
    8 * kBoxRowBytes;  ///< after which the pattern repeats; a box starts on a multiple

/// A bf16 tensor of four dimensions, innermost first, that is copied in boxes over its first two. Past its
/// edges, loads give zeros and stores do nothing.
struct BoxedTensor {
  const void* start = nullptr;
  std::array<std::int64_t, 4> sizes{};
  std::array<std::int64_t, 4> strides{};  ///< in elements: 1, then multiples of 8
  int box_rows = 0;
};

using BoxCorner = std::array<int, 4>;

/// 16 values of k of an operand in shared memory. Read along k, a row is a line. If not, a row is 64 lines at
/// one value of k, and the next 64 lines lie `box_bytes` on.
struct SharedOperand {
  const void* start;
  int box_bytes;
};

}  // namespace shardline::gpu
