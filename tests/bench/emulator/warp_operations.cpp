// What the lanes of a warp do together. The places of the values follow NVIDIA's PTX ISA, under "ldmatrix"
// and "Matrix Fragments for mma.m16n8k16 with floating point type".

#include "bench/emulator/cuda.h"

namespace shardline::emulator {
namespace {

template <class Lane>
Lane& lane_of(const Operands& lanes, std::size_t lane) {
  return *static_cast<Lane*>(lanes[lane]);
}

struct ShuffleLane {
  float value;
  std::size_t lane_bits;
  float result;
};

void shuffle(const Operands& lanes) {
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    auto& own = lane_of<ShuffleLane>(lanes, lane);
    own.result = lane_of<ShuffleLane>(lanes, lane ^ own.lane_bits).value;
  }
}

struct MatrixLoadLane {
  std::array<std::uint16_t, 8> row;
  std::array<std::uint32_t, 4> result;
};

/// Of each matrix, lane i gets two neighbours in row i / 4, or in that column if it is transposed.
template <bool kTranspose>
void spread_matrices(const Operands& lanes) {
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    for (std::size_t matrix = 0; matrix < 4; ++matrix) {
      const auto value = [&](std::size_t row, std::size_t column) -> std::uint32_t {
        if (kTranspose) std::swap(row, column);
        return lane_of<MatrixLoadLane>(lanes, matrix * 8 + row).row[column];
      };
      lane_of<MatrixLoadLane>(lanes, lane).result[matrix] =
          value(lane / 4, lane % 4 * 2) | value(lane / 4, lane % 4 * 2 + 1) << 16;
    }
  }
}

struct MmaLane {
  std::array<std::uint32_t, 4> a;
  std::array<std::uint32_t, 2> b;
  std::array<float, 4> c;
};

template <std::size_t kWords>
float bf16_at(const std::array<std::uint32_t, kWords>& words, std::size_t i) {
  return __uint_as_float(words[i / 2] >> (i % 2 * 16) << 16);
}

void multiply_matrices(const Operands& lanes) {
  std::array<std::array<float, 16>, 16> a{};  // [m][k]
  std::array<std::array<float, 16>, 8> b{};   // [n][k]
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    const auto& own = lane_of<MmaLane>(lanes, lane);
    const std::size_t group = lane / 4;
    const std::size_t pair = lane % 4 * 2;
    for (std::size_t i = 0; i < 8; ++i)
      a[group + i / 2 % 2 * 8][pair + i % 2 + i / 4 * 8] = bf16_at(own.a, i);
    for (std::size_t i = 0; i < 4; ++i) b[group][pair + i % 2 + i / 2 * 8] = bf16_at(own.b, i);
  }
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    for (std::size_t i = 0; i < 4; ++i) {
      const auto& row = a[lane / 4 + i / 2 * 8];
      const auto& column = b[lane % 4 * 2 + i % 2];
      float sum = 0;
      for (std::size_t k = 0; k < 16; ++k) sum += row[k] * column[k];
      lane_of<MmaLane>(lanes, lane).c[i] += sum;
    }
  }
}

}  // namespace
}  // namespace shardline::emulator

float __shfl_xor_sync(unsigned /*mask*/, float value,
                      int lane_bits) {  // NOLINT(bugprone-reserved-identifier)
  namespace emulator = shardline::emulator;
  emulator::ShuffleLane own{value, static_cast<std::size_t>(lane_bits), 0};
  emulator::wait_for_warp(emulator::shuffle, &own);
  return own.result;
}

namespace shardline::gpu {

std::array<std::uint32_t, 4> load_matrices(const void* row, bool transpose) {
  emulator::MatrixLoadLane own{};
  if (emulator::admit_alignment(row, sizeof(own.row))) std::memcpy(own.row.data(), row, sizeof(own.row));
  emulator::wait_for_warp(transpose ? emulator::spread_matrices<true> : emulator::spread_matrices<false>,
                          &own);
  return own.result;
}

void mma_m16n8k16(std::array<float, 4>& c, const std::array<std::uint32_t, 4>& a,
                  const std::array<std::uint32_t, 2>& b) {
  emulator::MmaLane own{a, b, c};
  emulator::wait_for_warp(emulator::multiply_matrices, &own);
  c = own.c;
}

}  // namespace shardline::gpu
