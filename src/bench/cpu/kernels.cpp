#include "bench/cpu/kernels.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <numeric>
#include <vector>

#include "bench/cpu/threads.h"

// One binary serves every x86 processor: the loader picks the widest clone that it can run.
#if defined(__x86_64__) && !defined(__clang__)
#define SHARDLINE_VECTORISED [[gnu::target_clones("avx512f", "avx2", "default")]]
#else
#define SHARDLINE_VECTORISED
#endif

namespace shardline::cpu {
namespace {

/// A cache line of values. The compiler maps it to whatever registers the clone has.
constexpr std::size_t kLanes = 16;
using Lanes [[gnu::vector_size(64)]] = float;
using WordLanes [[gnu::vector_size(64)]] = std::uint64_t;

/// A core reaches its full bandwidth only with several sequential streams for its prefetchers to run ahead
/// on.
constexpr std::size_t kStreams = 4;

/// `Vector` is loaded through a reference, as returning it would depend on the clone's calling convention.
template <class Vector, class Value>
[[gnu::always_inline]] inline void load(Vector& vector, const Value* from) {
  std::memcpy(&vector, from, sizeof(vector));
}

[[gnu::always_inline]] inline float add_lanes(const Lanes& lanes) {
  float total = 0;
  for (std::size_t lane = 0; lane < kLanes; ++lane) total += lanes[lane];
  return total;
}

SHARDLINE_VECTORISED float sum_share(const float* x, std::size_t count) {
  const std::size_t length = count / kStreams / kLanes * kLanes;
  std::array<Lanes, kStreams> sums{};
  for (std::size_t i = 0; i < length; i += kLanes) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      Lanes values;
      load(values, x + stream * length + i);
      sums[stream] += values;
    }
  }
  float total = std::accumulate(x + kStreams * length, x + count, 0.0F);
  for (const Lanes& lanes : sums) total += add_lanes(lanes);
  return total;
}

SHARDLINE_VECTORISED std::uint64_t read_share(const std::uint64_t* words, std::size_t count) {
  constexpr std::size_t lanes = sizeof(WordLanes) / sizeof(std::uint64_t);
  const std::size_t length = count / kStreams / lanes * lanes;
  WordLanes mixed{};
  for (std::size_t i = 0; i < length; i += lanes) {
    for (std::size_t stream = 0; stream < kStreams; ++stream) {
      WordLanes values;
      load(values, words + stream * length + i);
      mixed ^= values;
    }
  }
  std::uint64_t total =
      std::accumulate(words + kStreams * length, words + count, std::uint64_t{0}, std::bit_xor<>());
  for (std::size_t lane = 0; lane < lanes; ++lane) total ^= mixed[lane];
  return total;
}

/// `kRows` rows, `pitch` apart, share each load of x.
template <std::size_t kRows>
[[gnu::always_inline]] inline void dot_rows(const float* a, std::size_t pitch, std::span<const float> x,
                                            float* y) {
  const std::size_t whole = x.size() / kLanes * kLanes;
  std::array<Lanes, kRows> sums{};
  for (std::size_t column = 0; column < whole; column += kLanes) {
    Lanes factors;
    load(factors, x.data() + column);
    for (std::size_t row = 0; row < kRows; ++row) {
      Lanes values;
      load(values, a + row * pitch * x.size() + column);
      sums[row] += values * factors;
    }
  }
  for (std::size_t row = 0; row < kRows; ++row) {
    y[row * pitch] = std::inner_product(x.data() + whole, x.data() + x.size(),
                                        a + row * pitch * x.size() + whole, add_lanes(sums[row]));
  }
}

SHARDLINE_VECTORISED void dot_share(const float* a, std::span<const float> x, std::span<float> y) {
  const std::size_t pitch = y.size() / kStreams;
  for (std::size_t row = 0; row < pitch; ++row) dot_rows<kStreams>(a + row * x.size(), pitch, x, &y[row]);
  for (std::size_t row = kStreams * pitch; row < y.size(); ++row)
    dot_rows<1>(a + row * x.size(), 0, x, &y[row]);
}

/// `kColumns` columns, `pitch` apart, share each load and store of y.
template <std::size_t kColumns>
[[gnu::always_inline]] inline void add_columns(const float* a, std::size_t pitch, const float* x,
                                               std::span<float> y) {
  std::array<float, kColumns> factors{};
  for (std::size_t column = 0; column < kColumns; ++column) factors[column] = x[column * pitch];
  std::size_t row = 0;
  for (; row + kLanes <= y.size(); row += kLanes) {
    Lanes sums;
    load(sums, &y[row]);
    for (std::size_t column = 0; column < kColumns; ++column) {
      Lanes values;
      load(values, a + column * pitch * y.size() + row);
      sums += values * factors[column];
    }
    std::memcpy(&y[row], &sums, sizeof(sums));
  }
  for (; row < y.size(); ++row) {
    for (std::size_t column = 0; column < kColumns; ++column)
      y[row] += a[column * pitch * y.size() + row] * factors[column];
  }
}

SHARDLINE_VECTORISED void add_share(const float* a, std::span<const float> x, std::span<float> y) {
  const std::size_t pitch = x.size() / kStreams;
  for (std::size_t column = 0; column < pitch; ++column)
    add_columns<kStreams>(a + column * y.size(), pitch, &x[column], y);
  for (std::size_t column = kStreams * pitch; column < x.size(); ++column)
    add_columns<1>(a + column * y.size(), 0, &x[column], y);
}

}  // namespace

float sum(std::span<const float> x) {
  std::vector<float> sums(thread_count());
  in_parallel(x.size(), [&](const Share& share) {
    sums[share.thread] = sum_share(x.data() + share.begin, share.end - share.begin);
  });
  return std::accumulate(sums.begin(), sums.end(), 0.0F);
}

std::uint64_t read_through(std::span<const std::uint64_t> words) {
  std::vector<std::uint64_t> mixed(thread_count());
  in_parallel(words.size(), [&](const Share& share) {
    mixed[share.thread] = read_share(words.data() + share.begin, share.end - share.begin);
  });
  return std::accumulate(mixed.begin(), mixed.end(), std::uint64_t{0}, std::bit_xor<>());
}

void matvec_row_major(const float* a, std::span<const float> x, std::span<float> y) {
  in_parallel(y.size(), [&](const Share& rows) {
    dot_share(a + rows.begin * x.size(), x, y.subspan(rows.begin, rows.end - rows.begin));
  });
}

void matvec_column_major(const float* a, std::span<const float> x, std::span<float> y) {
  // Each thread takes whole columns, so that it reads one run of memory, and sums them into a y of its own.
  std::vector<std::vector<float>> partial(thread_count());
  in_parallel(x.size(), [&](const Share& columns) {
    partial[columns.thread].resize(y.size());
    add_share(a + columns.begin * y.size(), x.subspan(columns.begin, columns.end - columns.begin),
              partial[columns.thread]);
  });
  std::fill(y.begin(), y.end(), 0.0F);
  for (const std::vector<float>& part : partial)
    std::transform(part.begin(), part.end(), y.begin(), y.begin(), std::plus<>());
}

}  // namespace shardline::cpu
