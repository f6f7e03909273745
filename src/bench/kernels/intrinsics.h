#pragma once

// What only nvcc can compile. A host build gets these, and CUDA's built-ins, from tests/bench/emulator.

#ifdef __CUDACC__

#include <cuda_runtime.h>

#include <array>
#include <cstdint>

namespace shardline::gpu {

/// Grids have one dimension, the only one whose limit is beyond 65,535.
template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int blocks, int threads, const Arguments&... arguments) {
  kernel<<<blocks, threads>>>(arguments...);
}

/// Four 8 x 8 matrices of 16-bit values from shared memory. Lane i names row i % 8 of matrix i / 8.
__device__ inline std::array<std::uint32_t, 4> load_matrices(const void* row, bool transpose) {
  const auto address = static_cast<std::uint32_t>(__cvta_generic_to_shared(row));
  std::array<std::uint32_t, 4> r;
  if (transpose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(address)
                 : "memory");
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
                 : "r"(address)
                 : "memory");
  }
  return r;
}

/// C (16 x 8, fp32) += A (16 x 16, bf16) B (16 x 8, bf16), each spread over the lanes of a warp.
__device__ inline void mma_m16n8k16(std::array<float, 4>& c, const std::array<std::uint32_t, 4>& a,
                                    const std::array<std::uint32_t, 2>& b) {
  asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
      "{%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

}  // namespace shardline::gpu

#endif
