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

/// For a kernel that calls `shared_memory<Memory>()`, which may pass the 48 KiB that a block gets unasked.
template <class Memory, class... Parameters, class... Arguments>
void launch_with(void (*kernel)(Parameters...), int blocks, int threads, const Arguments&... arguments) {
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Memory));
  kernel<<<blocks, threads, sizeof(Memory)>>>(arguments...);
}

template <class Memory>
__device__ Memory& shared_memory() {
  extern __shared__ __align__(1024) unsigned char dynamic_shared[];
  return *reinterpret_cast<Memory*>(dynamic_shared);
}

__device__ inline std::uint32_t shared_address(const void* at) {
  return static_cast<std::uint32_t>(__cvta_generic_to_shared(at));
}

/// Tells the compiler that all lanes hold this value, so that it may use the warp's shared registers.
__device__ inline int same_in_warp(int value) { return __shfl_sync(~0U, value, 0); }

/// Starts to copy 16 bytes to shared memory, past the registers. Unless `present`, it reads nothing and
/// writes zeros.
__device__ inline void start_copy(void* shared, const void* global, bool present) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(shared)), "l"(global),
               "r"(present ? 16 : 0)
               : "memory");
}

/// Closes a group of this thread's copies.
__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Until all but this thread's last kPending groups have landed.
template <int kPending>
__device__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

/// Two bf16 values in one word, each rounded to the nearest.
__device__ inline std::uint32_t round_pair(float low, float high) {
  std::uint32_t pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

/// Loads 16 aligned bytes and leaves them out of L1.
__device__ inline uint4 stream_words(const void* at) {
  uint4 words;
  asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(at));
  return words;
}

/// A plain store, named so that the emulator can check its address.
template <class T>
__device__ void store_global(void* at, T value) {
  *static_cast<T*>(at) = value;
}

/// Four 8 x 8 matrices of 16-bit values from shared memory. Lane i names row i % 8 of matrix i / 8.
__device__ inline std::array<std::uint32_t, 4> load_matrices(const void* row, bool transpose) {
  const std::uint32_t address = shared_address(row);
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
