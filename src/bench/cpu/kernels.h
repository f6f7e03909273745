#pragma once

// Vectorised and threaded, for any size.

#include <cstdint>
#include <span>

namespace shardline::cpu {

float sum(std::span<const float> x);

/// y = A x. The sizes of `x` and `y` are the matrix's columns and rows.
void matvec_row_major(const float* a, std::span<const float> x, std::span<float> y);
void matvec_column_major(const float* a, std::span<const float> x, std::span<float> y);

/// For the probe of read bandwidth: no arithmetic but an exclusive or.
std::uint64_t read_through(std::span<const std::uint64_t> words);

}  // namespace shardline::cpu
