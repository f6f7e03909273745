// y = A x, in three rungs. The first two walk A in one fixed way, whatever its layout.

#include "bench/kernels/elements.h"
#include "bench/kernels/grid.h"

namespace shardline::gpu {
namespace {

template <class T>
struct Product {
  const T* a;
  const T* x;
  Index rows;
  Index columns;
  Index row_stride;
  Index column_stride;

  __device__ float term(Index row, Index column) const {
    return load(a + row * row_stride + column * column_stride) * load(x + column);
  }
};

// Rung 1: neighbouring threads read neighbouring rows.

template <class T>
__global__ void matvec_thread_per_row(Product<T> p, float* y) {
  for (Index row = thread_in_grid(); row < p.rows; row += threads_in_grid()) {
    float sum = 0;
    for (Index column = 0; column < p.columns; ++column) sum += p.term(row, column);
    y[row] = sum;
  }
}

// Rung 2: neighbouring threads read neighbouring columns.

template <class T>
__global__ void matvec_warp_per_row(Product<T> p, float* y) {
  const int lane = thread_in_block() % kWarp;
  for (Index row = thread_in_grid() / kWarp; row < p.rows; row += threads_in_grid() / kWarp) {
    float sum = 0;
    for (Index column = lane; column < p.columns; column += kWarp) sum += p.term(row, column);
    sum = team_sum(sum, kWarp);
    if (lane == 0) y[row] = sum;
  }
}

// Rung 3: 16-byte loads along the layout. Where the rows alone would leave the chip idle, the columns are cut
// into slices, whose sums a second launch adds.

constexpr int kTunedBlocksPerSm = 4;

struct Slices {
  Index count;
  Index columns;  ///< in each but the last
  float* sums;    ///< [row][slice]
};

/// Two waves of resident blocks, so that the early ones to finish find more work.
Index blocks_wanted(const Chip& chip) { return Index{chip.sms} * kTunedBlocksPerSm * 2; }

/// At most `wanted` slices. `grain` columns give each thread one round of loads.
Slices slice_columns(const Chip& chip, Index rows, Index columns, Index wanted, Index grain, float* y) {
  const Index count = std::min({wanted, columns / grain, kScratchFloats / rows});
  if (count <= 1) return {1, columns, y};
  const Index each = pieces(pieces(columns, count), grain) * grain;
  return {pieces(columns, each), each, chip.scratch};
}

__global__ void add_slices(Slices slices, Index rows, int team, float* y) {
  const Index row = thread_in_grid() / team;
  const int member = thread_in_block() % team;
  float sum = 0;
  if (row < rows) {
    for (Index i = member; i < slices.count; i += team) sum += load(slices.sums + row * slices.count + i);
  }
  sum = team_sum(sum, team);
  if (row < rows && member == 0) y[row] = sum;
}

/// The dot product of kPacks packs of A, `stride` apart, with x. The packs follow A's alignment; where x's
/// differs, its elements come one by one, mostly from the cache.
/// The compiler moves each load down to its first use, so that few would be in flight. Hence the alignment is
/// a constant and not a branch, and the sum goes across the packs, to need them all at once.
template <int kPacks, bool kXAligned, class T>
__device__ float round_dot(const T* a, const T* x, Index stride) {
  std::array<Pack<T>, kPacks> packs;
  std::array<Pack<T>, kPacks> factors{};
#pragma unroll
  for (int i = 0; i < kPacks; ++i) {
    packs[i] = stream_pack(a + i * stride);
    if (kXAligned) factors[i] = load_pack(x + i * stride);
  }
  float sum = 0;
#pragma unroll
  for (int term = 0; term < kPacks * Pack<T>::kSize; ++term) {
    const int i = term % kPacks;
    const int place = term / kPacks;
    sum += packs[i][place] * (kXAligned ? factors[i][place] : load(x + i * stride + place));
  }
  return sum;
}

/// One member's share of a dot product.
template <bool kXAligned, class T>
__device__ float dot_share(const T* a, const T* x, Index n, int member, int team) {
  const PackedRun run = cut_into_packs(a, n);
  const Index stride = Index{team} * Pack<T>::kSize;
  float sum = 0;
#pragma unroll 1
  for (Index i = member; i < run.head; i += team) sum += load(a + i) * load(x + i);
#pragma unroll 1
  for (Index i = run.tail + member; i < n; i += team) sum += load(a + i) * load(x + i);
  Index at = run.head + Index{member} * Pack<T>::kSize;
#pragma unroll 1
  for (; at + (kInFlight - 1) * stride < run.tail; at += kInFlight * stride)
    sum += round_dot<kInFlight, kXAligned>(a + at, x + at, stride);
#pragma unroll 1
  for (; at < run.tail; at += stride) sum += round_dot<1, kXAligned>(a + at, x + at, stride);
  return sum;
}

/// A team of lanes takes one slice of one row. Neighbouring teams take the same slice, and so share its x.
/// Loading x by elements takes the registers of a fourth block, and so would a loop over tasks.
template <class T, bool kXAligned>
__global__ void __launch_bounds__(kThreads, kXAligned ? kTunedBlocksPerSm : kTunedBlocksPerSm - 1)
    matvec_tuned_rows(Product<T> p, Slices slices, int team) {
  const int member = thread_in_block() % team;
  const Index task = Index{blockIdx.x} * (kThreads / team) + thread_in_block() / team;
  const bool has_task = task < p.rows * slices.count;
  const Index row = task % p.rows;
  const Index slice = task / p.rows;
  const Index begin = slice * slices.columns;
  const Index n = std::min(slices.columns, p.columns - begin);
  float sum =
      has_task ? dot_share<kXAligned>(p.a + row * p.columns + begin, p.x + begin, n, member, team) : 0;
  sum = team_sum(sum, team);
  if (has_task && member == 0) slices.sums[row * slices.count + slice] = sum;
}

template <class T>
using RowSums = std::array<float, Pack<T>::kSize>;

/// The sums of a pack of rows over every `step`th column. Those of rows outside the matrix mean nothing.
template <class T>
__device__ RowSums<T> column_share(const Product<T>& p, Index row, Index column, Index end, Index step) {
  constexpr int kSize = Pack<T>::kSize;
  RowSums<T> sums{};
  const auto add = [&](const Pack<T>& pack, float factor) {
#pragma unroll
    for (int i = 0; i < kSize; ++i) sums[i] += pack[i] * factor;
  };
  const Index last_pack = p.rows * p.columns - kSize;
  const Index stride = step * p.rows;
  while (column < end) {
    const Index at = column * p.rows + row;
    if (column + (kInFlight - 1) * step < end && at >= 0 && at + (kInFlight - 1) * stride <= last_pack) {
      std::array<Pack<T>, kInFlight> packs;
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) packs[i] = stream_pack(p.a + at + i * stride);
      std::array<float, kInFlight> factors;
#pragma unroll
      for (int i = 0; i < kInFlight; ++i) factors[i] = load(p.x + column + i * step);
#pragma unroll
      for (int i = kInFlight - 1; i >= 0; --i)
        add(packs[i], factors[i]);  // the last first, so none is put off
      column += kInFlight * step;
      continue;
    }
    add(load_clipped(p.a, at, p.rows * p.columns), load(p.x + column));
    column += step;
  }
  return sums;
}

/// A block takes one slice of a band of rows: `team` lanes go down a column, and the teams take columns in
/// turn. A team's columns are a multiple of 8 apart and so equally misaligned; it starts that many rows
/// early.
template <class T>
__global__ void __launch_bounds__(kThreads, kTunedBlocksPerSm)
    matvec_tuned_columns(Product<T> p, Slices slices, int team, int band) {
  constexpr int kSize = Pack<T>::kSize;
  __shared__ std::array<float, std::size_t{kThreads} * kSize> team_sums;  // [team][row of the band]
  const int thread = thread_in_block();
  const int teams = kThreads / team;
  const Index bands = pieces(p.rows, band);
  for (Index task = blockIdx.x; task < bands * slices.count; task += gridDim.x) {
    const Index top = task % bands * band;
    const Index slice = task / bands;
    const Index column = slice * slices.columns + thread / team;
    const Index end = std::min(p.columns, (slice + 1) * slices.columns);
    const int row = thread % team * kSize - static_cast<int>((past_boundary(p.a) + column * p.rows) % kSize);
    const RowSums<T> sums =
        top + row < p.rows ? column_share(p, top + row, column, end, teams) : RowSums<T>{};
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (row + i >= 0 && row + i < band) team_sums[thread / team * band + row + i] = sums[i];
    }
    __syncthreads();  // every team has reported
    if (thread < band && top + thread < p.rows) {
      float sum = 0;
      for (int i = 0; i < teams; ++i) sum += team_sums[i * band + thread];
      slices.sums[(top + thread) * slices.count + slice] = sum;
    }
    __syncthreads();  // the reports have been read
  }
}

template <class T>
Slices launch_tuned_rows(const Chip& chip, const Product<T>& p, float* y) {
  constexpr Index kRound = Index{Pack<T>::kSize} * kInFlight;
  const int team = team_for(pieces(p.columns, kRound));
  const int teams = kThreads / team;
  const Slices slices =
      slice_columns(chip, p.rows, p.columns, blocks_wanted(chip) * teams / p.rows, team * kRound, y);
  const bool rows_alike = p.rows == 1 || p.columns % Pack<T>::kSize == 0;
  const bool x_aligned = rows_alike && past_boundary(p.x) == past_boundary(p.a);
  launch(x_aligned ? matvec_tuned_rows<T, true> : matvec_tuned_rows<T, false>,
         static_cast<int>(pieces(p.rows * slices.count, teams)), kThreads, p, slices, team);
  return slices;
}

template <class T>
Slices launch_tuned_columns(const Chip& chip, const Product<T>& p, float* y) {
  constexpr int kSize = Pack<T>::kSize;
  const int spare = past_boundary(p.a) == 0 && p.rows % kSize == 0 ? 0 : 1;  // a pack, for the early start
  const int team = team_for(pieces(p.rows, kSize) + spare);
  const int band = (team - spare) * kSize;
  const Index bands = pieces(p.rows, band);
  const Slices slices = slice_columns(chip, p.rows, p.columns, blocks_wanted(chip) / bands,
                                      Index{kThreads} / team * kInFlight, y);
  launch(matvec_tuned_columns<T>, grid_for(chip, bands * slices.count), kThreads, p, slices, team, band);
  return slices;
}

template <class T>
void matvec_as(const Chip& chip, MatvecRung rung, const Matrix& a, const T* x, float* y) {
  const Product<T> p{static_cast<const T*>(a.values), x, a.rows, a.columns, a.row_major ? a.columns : 1,
                     a.row_major ? 1 : a.rows};
  switch (rung) {
    case MatvecRung::thread_per_row:
      launch(matvec_thread_per_row<T>, grid_for(chip, pieces(a.rows, kThreads)), kThreads, p, y);
      return;
    case MatvecRung::warp_per_row:
      launch(matvec_warp_per_row<T>, grid_for(chip, pieces(a.rows, kThreads / kWarp)), kThreads, p, y);
      return;
    case MatvecRung::tuned: break;
  }
  // A single row or column has both layouts, and is best read along its length.
  const bool by_rows = a.rows == 1 || (a.row_major && a.columns != 1);
  const Slices slices = by_rows ? launch_tuned_rows(chip, p, y) : launch_tuned_columns(chip, p, y);
  if (slices.count == 1) return;
  const int team = team_for(slices.count);
  launch(add_slices, static_cast<int>(pieces(a.rows * team, kThreads)), kThreads, slices, a.rows, team, y);
}

}  // namespace

void matvec(const Chip& chip, MatvecRung rung, Element element, const Matrix& a, const void* x, float* y) {
  if (a.rows == 0) return;
  with_type(element, [&]<class T>(T) { matvec_as(chip, rung, a, static_cast<const T*>(x), y); });
}

}  // namespace shardline::gpu
