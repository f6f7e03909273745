#pragma once

// The launchers of the CUDA kernels. Pointers are the device's. Each call queues its work on the default
// stream and returns; the caller checks the status. The same source also runs on the CPU, under
// tests/bench/emulator.

#include <array>
#include <cstdint>

#include "base/enum.h"

namespace shardline::gpu {

/// What the inputs hold. Every kernel accumulates in fp32.
enum class Element : std::uint8_t { fp32, bf16 };

struct Chip {
  int sms = 1;
  float* scratch =
      nullptr;  ///< kScratchFloats of them, for partial sums; the content need not be kept or cleared
  bool has_warpgroups = false;  ///< compute capability 9.0, and no other
};
constexpr std::int64_t kScratchFloats = 1 << 22;

constexpr std::int64_t pieces(std::int64_t total, std::int64_t each) { return (total + each - 1) / each; }

/// Each rung adds one idea to the one before.
enum class ReductionRung : std::uint8_t { atomic, shared_tree, warp_shuffle, wide_loads };
constexpr auto names_of(ReductionRung /*tag*/) {
  return name_list("atomic", "shared_tree", "warp_shuffle", "wide_loads");
}

/// *sum = x[0] + ... + x[n - 1]. `x` needs only its element's alignment.
void reduce(const Chip& chip, ReductionRung rung, Element element, const void* x, std::int64_t n, float* sum);

/// `thread_per_row` is coalesced for a column-major matrix and strided for a row-major one, and
/// `warp_per_row` the other way round.
enum class MatvecRung : std::uint8_t { thread_per_row, warp_per_row, tuned };
constexpr auto names_of(MatvecRung /*tag*/) { return name_list("thread_per_row", "warp_per_row", "tuned"); }

struct Matrix {
  const void* values = nullptr;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  bool row_major = true;
};

/// y = A x, with x of the matrix's element type.
void matvec(const Chip& chip, MatvecRung rung, Element element, const Matrix& a, const void* x, float* y);

/// Labels that play one role in a contraction, outermost first. Strides are in elements, and 0 where a tensor
/// lacks the label. A diagonal is one label with the sum of its dimensions' strides.
struct LabelGroup {
  static constexpr int kMost = 8;
  int count = 0;
  std::array<std::int64_t, kMost> size{};
  std::array<std::int64_t, kMost> a_stride{};
  std::array<std::int64_t, kMost> b_stride{};
  std::array<std::int64_t, kMost> c_stride{};
};

/// C[batch, m, n] = the sum over k of A[batch, m, k] B[batch, k, n]. A label that only one operand has and
/// that is summed is a k label with stride 0 in the other.
struct StridedContraction {
  LabelGroup batch;
  LabelGroup m;
  LabelGroup n;
  LabelGroup k;
};

/// `tiled` stages both operands in shared memory; the rungs above it take bf16 only. `warpgroup` runs
/// as `tensor_core` on a chip or a layout that does not suit it.
enum class ContractionRung : std::uint8_t { thread_per_output, tiled, tensor_core, warpgroup };
constexpr auto names_of(ContractionRung /*tag*/) {
  return name_list("thread_per_output", "tiled", "tensor_core", "warpgroup");
}

/// A and B are read where they lie, with no permute copy. C has their element type.
void contract(const Chip& chip, ContractionRung rung, Element element, const StridedContraction& shape,
              const void* a, const void* b, void* c);

}  // namespace shardline::gpu
