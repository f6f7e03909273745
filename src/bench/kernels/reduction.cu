// The sum of a vector, in four rungs. In each, a thread first sums its own share: one running fp32 total of
// all the elements would stop growing at 2^24 of them.

#include "bench/kernels/elements.h"
#include "bench/kernels/grid.h"

namespace shardline::gpu {
namespace {

template <class T>
__device__ float own_share(const T* x, Index n) {
  float sum = 0;
  for (Index i = thread_in_grid(); i < n; i += threads_in_grid()) sum += load(x + i);
  return sum;
}

// Rung 1: every thread adds to the one result.

__global__ void clear_sum(float* sum) { *sum = 0; }

template <class T>
__global__ void reduce_atomic(const T* x, Index n, float* sum) {
  atomicAdd(sum, own_share(x, n));
}

// Rung 2: a tree in shared memory leaves one sum for each block, and a second launch adds those.

template <class T>
__global__ void reduce_shared_tree(const T* x, Index n, float* block_sums) {
  __shared__ std::array<float, kThreads> sums;
  const int thread = thread_in_block();
  sums[thread] = own_share(x, n);
  for (int half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();  // the level below is complete
    if (thread < half) sums[thread] += sums[thread + half];
  }
  if (thread == 0) block_sums[blockIdx.x] = sums[0];
}

// Rung 3: shuffles take the place of all the barriers but one.

__device__ void store_block_sum(float value, float* block_sums) {
  constexpr int kWarps = kThreads / kWarp;
  __shared__ std::array<float, kWarps> warp_sums;
  const int thread = thread_in_block();
  value = team_sum(value, kWarp);
  if (thread % kWarp == 0) warp_sums[thread / kWarp] = value;
  __syncthreads();  // every warp has reported
  if (thread >= kWarp) return;
  value = team_sum(warp_sums[thread % kWarps], kWarps);
  if (thread == 0) block_sums[blockIdx.x] = value;
}

template <class T>
__global__ void reduce_warp_shuffle(const T* x, Index n, float* block_sums) {
  store_block_sum(own_share(x, n), block_sums);
}

// Rung 4: 16-byte loads, several at a time, keep enough bytes in flight to cover the memory's latency.

constexpr int kWideBlocksPerSm = 4;

template <class T>
__device__ float pack_sum(const Pack<T>& pack) {
  float sum = pack[0];
#pragma unroll
  for (int i = 1; i < Pack<T>::kSize; ++i) sum += pack[i];
  return sum;
}

template <class T>
__global__ void __launch_bounds__(kThreads, kWideBlocksPerSm)
    reduce_wide_loads(const T* x, Index n, float* block_sums) {
  constexpr int kSize = Pack<T>::kSize;
  const PackedRun run = cut_into_packs(x, n);
  const T* body = x + run.head;
  const Index thread = thread_in_grid();
  const Index stride = threads_in_grid();
  float sum = 0;
  Index pack = thread;
  for (; pack + (kInFlight - 1) * stride < run.packs; pack += kInFlight * stride) {
    std::array<Pack<T>, kInFlight> packs;
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) packs[i] = stream_pack(body + (pack + i * stride) * kSize);
#pragma unroll
    for (int i = 0; i < kInFlight; ++i) sum += pack_sum(packs[i]);
  }
  for (; pack < run.packs; pack += stride) sum += pack_sum(stream_pack(body + pack * kSize));
  if (thread < run.head) sum += load(x + thread);
  if (run.tail + thread < n) sum += load(x + run.tail + thread);
  store_block_sum(sum, block_sums);
}

template <class T>
void reduce_as(const Chip& chip, ReductionRung rung, const T* x, Index n, float* sum) {
  const int blocks = rung == ReductionRung::wide_loads
                         ? grid_for(chip, pieces(n, Index{kThreads} * Pack<T>::kSize), kWideBlocksPerSm)
                         : grid_for(chip, pieces(n, kThreads), 2048 / kThreads);
  float* block_sums = blocks == 1 ? sum : chip.scratch;
  switch (rung) {
    case ReductionRung::atomic:
      launch(clear_sum, 1, 1, sum);
      launch(reduce_atomic<T>, blocks, kThreads, x, n, sum);
      return;
    case ReductionRung::shared_tree: launch(reduce_shared_tree<T>, blocks, kThreads, x, n, block_sums); break;
    case ReductionRung::warp_shuffle:
      launch(reduce_warp_shuffle<T>, blocks, kThreads, x, n, block_sums);
      break;
    case ReductionRung::wide_loads: launch(reduce_wide_loads<T>, blocks, kThreads, x, n, block_sums); break;
  }
  if (blocks > 1) launch(reduce_warp_shuffle<float>, 1, kThreads, block_sums, Index{blocks}, sum);
}

}  // namespace

void reduce(const Chip& chip, ReductionRung rung, Element element, const void* x, std::int64_t n,
            float* sum) {
  with_type(element, [&]<class T>(T) { reduce_as(chip, rung, static_cast<const T*>(x), n, sum); });
}

}  // namespace shardline::gpu
