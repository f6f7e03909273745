#pragma once

// The part of CUDA that the kernels use, and their intrinsics.h, for the host. Include it before them.

#include <bit>
#include <cstring>

#include "bench/emulator/emulator.h"
#include "bench/emulator/hopper.h"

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

inline void __syncwarp() { shardline::emulator::meet_warp(); }

/// For whole warps only, whatever the mask.
float __shfl_xor_sync(unsigned mask, float value, int lane_bits);

template <class T>
T __ldg(const T* at) {
  T value{};
  if (shardline::emulator::admit_access(at, sizeof(T))) std::memcpy(&value, at, sizeof(T));
  return value;
}

// NOLINTEND(bugprone-reserved-identifier)

namespace shardline::gpu {

template <class... Parameters, class... Arguments>
void launch(void (*kernel)(Parameters...), int blocks, int threads, const Arguments&... arguments) {
  emulator::run_grid(blocks, threads, 0, [&] { kernel(arguments...); });
}

template <class Memory, class... Parameters, class... Arguments>
void launch_with(void (*kernel)(Parameters...), int blocks, int threads, const Arguments&... arguments) {
  emulator::run_grid(blocks, threads, sizeof(Memory), [&] { kernel(arguments...); });
}

template <class Memory>
Memory& shared_memory() {
  return *static_cast<Memory*>(emulator::dynamic_shared());
}

inline int same_in_warp(int value) { return value; }

/// The target is spoilt at once and filled as late as may be, so a use on either side of the copy shows.
inline void start_copy(void* shared, const void* global, bool present) {
  const uint4 words = present ? __ldg(static_cast<const uint4*>(global)) : uint4{};
  if (!emulator::admit_alignment(shared, sizeof(words))) return;
  std::memset(shared, emulator::kPoison, sizeof(words));
  emulator::defer(emulator::Queue::copies, [shared, words] { std::memcpy(shared, &words, sizeof(words)); });
}

inline void commit_copies() { emulator::commit_group(emulator::Queue::copies); }

template <int kPending>
void wait_for_copies() {
  emulator::finish_groups(emulator::Queue::copies, kPending);
}

/// Ties go to even. The carry would turn some NaNs into zero, so they go apart.
inline std::uint32_t round_pair(float low, float high) {
  const auto round = [](std::uint32_t bits) {
    const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
    return is_nan ? 0x7fffU : (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
  };
  return round(__float_as_uint(low)) | round(__float_as_uint(high)) << 16;
}

inline uint4 stream_words(const void* at) { return __ldg(static_cast<const uint4*>(at)); }

template <class T>
void store_global(void* at, T value) {
  if (emulator::admit_access(at, sizeof(T))) std::memcpy(at, &value, sizeof(T));
}

std::array<std::uint32_t, 4> load_matrices(const void* row, bool transpose);

void mma_m16n8k16(std::array<float, 4>& c, const std::array<std::uint32_t, 4>& a,
                  const std::array<std::uint32_t, 2>& b);

}  // namespace shardline::gpu
