#pragma once

// The part of CUDA that the kernels use, and their intrinsics.h, for the host. Include it before them.

#include <bit>
#include <cstring>

#include "bench/emulator/emulator.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's

#define __global__
#define __device__
#define __host__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static  // one block runs at a time

inline const auto& threadIdx = shardline::emulator::position.thread;
inline const auto& blockIdx = shardline::emulator::position.block;
inline const auto& gridDim = shardline::emulator::position.blocks;

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }

/// Fibers change only where they wait, so every statement is atomic.
inline void atomicAdd(float* at, float value) { *at += value; }

inline void __syncthreads(int line = __builtin_LINE()) { shardline::emulator::wait_for_block(line); }

/// For whole warps only, whatever the mask.
float __shfl_xor_sync(unsigned mask, float value, int lane_bits);

template <class T>
T __ldg(const T* at) {
  T value{};
  if (shardline::emulator::admit_load(at, sizeof(T))) std::memcpy(&value, at, sizeof(T));
  return value;
}

// NOLINTEND(bugprone-reserved-identifier)

namespace shardline::gpu {

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int blocks, int threads, const Arguments&... arguments) {
  emulator::run_grid(blocks, threads, [&] { kernel(arguments...); });
}

std::array<std::uint32_t, 4> load_matrices(const void* row, bool transpose);

void mma_m16n8k16(std::array<float, 4>& c, const std::array<std::uint32_t, 4>& a,
                  const std::array<std::uint32_t, 2>& b);

}  // namespace shardline::gpu
