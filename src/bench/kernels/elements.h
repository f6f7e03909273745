#pragma once

// fp32 and bf16 values, alone and in packs of 16 bytes.

#include <array>
#include <cstdint>

#include "bench/kernels/intrinsics.h"
#include "bench/kernels/kernels.h"

namespace shardline::gpu {

/// The upper half of an fp32.
using Bf16 = std::uint16_t;

/// Calls `body` with a value of the type that stores `element`.
template <class Body>
void with_type(Element element, Body body) {
  if (element == Element::bf16) {
    body(Bf16{});
  } else {
    body(float{});
  }
}

__device__ inline float load(const float* at) { return __ldg(at); }
__device__ inline float load(const Bf16* at) { return __uint_as_float(std::uint32_t{__ldg(at)} << 16); }

__device__ inline void store(float* at, float value) { store_global(at, value); }

__device__ inline void store(Bf16* at, float value) {
  store_global(at, static_cast<Bf16>(round_pair(value, 0)));
}

/// What one thread can load with one instruction.
template <class T>
struct alignas(16) Pack {
  static constexpr int kSize = 16 / sizeof(T);
  std::array<std::uint32_t, 4> words;

  __device__ float operator[](int i) const {
    if constexpr (kSize == 4) {
      return __uint_as_float(words[i]);
    } else {
      return __uint_as_float(i % 2 == 0 ? words[i / 2] << 16 : words[i / 2] & 0xffff0000U);
    }
  }

  /// Fills place `i`, which must still be zero.
  __device__ void load_one(int i, const T* at) {
    if constexpr (kSize == 4) {
      words[i] = __float_as_uint(__ldg(at));
    } else {
      words[i / 2] |= std::uint32_t{__ldg(at)} << (i % 2 * 16);
    }
  }
};

/// `at` must lie on a 16-byte boundary.
template <class T>
__device__ Pack<T> load_pack(const T* at) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): the type chooses the width of the load
  const uint4 words = __ldg(reinterpret_cast<const uint4*>(at));
  return {{words.x, words.y, words.z, words.w}};
}

/// For data that is read once, and so should not push anything out of L1.
template <class T>
__device__ Pack<T> stream_pack(const T* at) {
  const uint4 words = stream_words(at);
  return {{words.x, words.y, words.z, words.w}};
}

/// Stores as many of the fp32 `values` as fill one pack of the target's type, with one instruction.
__device__ inline void store_pack(float* at, const Pack<float>* values) {
  const Pack<float> pack = *values;
  store_global(at, uint4{pack.words[0], pack.words[1], pack.words[2], pack.words[3]});
}
__device__ inline void store_pack(Bf16* at, const Pack<float>* values) {
  const Pack<float> low = values[0];
  const Pack<float> high = values[1];
  store_global(at, uint4{round_pair(low[0], low[1]), round_pair(low[2], low[3]), round_pair(high[0], high[1]),
                         round_pair(high[2], high[3])});
}

/// The pack at `values[at]`, with zeros for what lies outside the `n` values.
template <class T>
__device__ Pack<T> load_clipped(const T* values, std::int64_t at, std::int64_t n) {
  if (at >= 0 && at + Pack<T>::kSize <= n) return load_pack(values + at);
  Pack<T> pack{};
#pragma unroll
  for (int i = 0; i < Pack<T>::kSize; ++i) {
    if (at + i >= 0 && at + i < n) pack.load_one(i, values + (at + i));
  }
  return pack;
}

/// Elements since the last 16-byte boundary.
template <class T>
__host__ __device__ int past_boundary(const T* at) {
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-reinterpret-cast): alignment is a property of the address
  return static_cast<int>(reinterpret_cast<std::uintptr_t>(at) % 16 / sizeof(T));
}

/// A run of elements, cut at its first and last 16-byte boundaries.
struct PackedRun {
  std::int64_t head;   ///< elements before the first pack
  std::int64_t packs;  ///< whole ones
  std::int64_t tail;   ///< the first element after them
};

template <class T>
__device__ PackedRun cut_into_packs(const T* start, std::int64_t n) {
  constexpr int kSize = Pack<T>::kSize;
  const std::int64_t to_boundary = (kSize - past_boundary(start)) % kSize;
  const std::int64_t head = to_boundary < n ? to_boundary : n;
  const std::int64_t packs = (n - head) / kSize;
  return {head, packs, head + packs * kSize};
}

}  // namespace shardline::gpu
