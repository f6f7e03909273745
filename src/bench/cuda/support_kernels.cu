#include <cuda_bf16.h>

#include <cub/device/device_reduce.cuh>

#include "bench/cuda/support_kernels.h"

namespace shardline::gpu {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kWarps = kThreads / 32;

unsigned blocks_for(std::int64_t n) { return static_cast<unsigned>((n + kThreads - 1) / kThreads); }

__global__ void empty_kernel() {}

__device__ unsigned word_sum(uint4 words) { return words.x + words.y + words.z + words.w; }

__global__ void checksum_kernel(const uint4* __restrict__ data, std::size_t n, std::uint32_t* partial_sums) {
  const std::size_t step = std::size_t{gridDim.x} * kThreads;
  std::size_t i = blockIdx.x * kThreads + threadIdx.x;
  unsigned sum = 0;
  for (; i + 3 * step < n; i += 4 * step) {  // four loads in flight hide the latency
    sum += word_sum(data[i]) + word_sum(data[i + step]) + word_sum(data[i + 2 * step]) +
           word_sum(data[i + 3 * step]);
  }
  for (; i < n; i += step) sum += word_sum(data[i]);
  for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_down_sync(0xffffffffU, sum, lanes);
  if (threadIdx.x % 32 == 0) partial_sums[blockIdx.x * kWarps + threadIdx.x / 32] = sum;
}

/// Sizes are at least 2 and their product is under 2^32.
struct Gather {
  static constexpr int kMost = 32;
  int rank;
  unsigned size[kMost];
  std::int64_t stride[kMost];
};

template <class Bits>
__global__ void permute_kernel(const __grid_constant__ Gather gather, unsigned n, const Bits* a, Bits* c) {
  const unsigned i = blockIdx.x * kThreads + threadIdx.x;
  if (i >= n) return;
  std::int64_t offset = 0;
  unsigned rest = i;
  for (int d = gather.rank - 1; d > 0; --d) {
    offset += rest % gather.size[d] * gather.stride[d];
    rest /= gather.size[d];
  }
  c[i] = a[offset + rest * gather.stride[0]];
}

__global__ void narrow_kernel(const float* a, std::int64_t n, __nv_bfloat16* c) {
  const std::int64_t i = std::int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i < n) c[i] = __float2bfloat16(a[i]);
}

struct Widen {
  __host__ __device__ float operator()(__nv_bfloat16 value) const { return __bfloat162float(value); }
};

}  // namespace

cudaError_t launch_empty() {
  empty_kernel<<<1, 1>>>();
  return cudaGetLastError();
}

cudaError_t launch_checksum(int sms, const void* data, std::size_t bytes, std::uint32_t* partial_sums) {
  checksum_kernel<<<sms * kChecksumsPerSm / kWarps, kThreads>>>(static_cast<const uint4*>(data), bytes / 16,
                                                                partial_sums);
  return cudaGetLastError();
}

cudaError_t launch_permute(Element element, int rank, const std::int64_t* sizes, const std::int64_t* strides,
                           const void* a, void* c) {
  if (rank > Gather::kMost) return cudaErrorInvalidValue;
  Gather gather{rank};
  std::int64_t n = 1;
  for (int d = 0; d < rank; ++d) {
    gather.size[d] = static_cast<unsigned>(sizes[d]);
    gather.stride[d] = strides[d];
    n *= sizes[d];
  }
  if (n > UINT32_MAX) return cudaErrorInvalidValue;
  const auto count = static_cast<unsigned>(n);
  if (element == Element::fp32) {
    permute_kernel<<<blocks_for(n), kThreads>>>(gather, count, static_cast<const std::uint32_t*>(a),
                                                static_cast<std::uint32_t*>(c));
  } else {
    permute_kernel<<<blocks_for(n), kThreads>>>(gather, count, static_cast<const std::uint16_t*>(a),
                                                static_cast<std::uint16_t*>(c));
  }
  return cudaGetLastError();
}

cudaError_t launch_narrow(const float* a, std::int64_t n, void* bf16_values) {
  narrow_kernel<<<blocks_for(n), kThreads>>>(a, n, static_cast<__nv_bfloat16*>(bf16_values));
  return cudaGetLastError();
}

cudaError_t cub_sum(void* workspace, std::size_t& workspace_bytes, Element element, const void* x, int n,
                    float* sum) {
  if (element == Element::fp32) {
    return cub::DeviceReduce::Sum(workspace, workspace_bytes, static_cast<const float*>(x), sum, n);
  }
  return cub::DeviceReduce::TransformReduce(workspace, workspace_bytes, static_cast<const __nv_bfloat16*>(x),
                                            sum, n, cuda::std::plus<float>{}, Widen{}, 0.0F);
}

}  // namespace shardline::gpu
