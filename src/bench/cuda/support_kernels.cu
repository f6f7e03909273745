#include <cuda_bf16.h>

#include <cub/device/device_reduce.cuh>

#include "bench/cuda/support_kernels.h"

namespace shardline::gpu {
namespace {

constexpr unsigned kThreads = 256;

unsigned blocks_for(std::int64_t n) { return static_cast<unsigned>((n + kThreads - 1) / kThreads); }

__global__ void empty_kernel() {}

/// The store never happens, but the compiler cannot know that, and so keeps the loads.
__global__ void flush_kernel(uint4* poisoned, std::size_t n) {
  unsigned bits = ~0U;
  for (std::size_t i = blockIdx.x * kThreads + threadIdx.x; i < n; i += std::size_t{gridDim.x} * kThreads)
    bits &= poisoned[i].x & poisoned[i].y & poisoned[i].z & poisoned[i].w;
  if (bits != ~0U) poisoned->x = bits;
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

/// CUB sums in the type that this returns. Its TransformReduce would do too, but came only in CUDA 12.5.
struct AddInFp32 {
  template <class X, class Y>
  __host__ __device__ float operator()(X x, Y y) const {
    return static_cast<float>(x) + static_cast<float>(y);
  }
};

}  // namespace

cudaError_t launch_empty() {
  empty_kernel<<<1, 1>>>();
  return cudaGetLastError();
}

cudaError_t launch_flush(int sms, void* poisoned, std::size_t bytes) {
  flush_kernel<<<sms * 4, kThreads>>>(static_cast<uint4*>(poisoned), bytes / 16);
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
  return cub::DeviceReduce::Reduce(workspace, workspace_bytes, static_cast<const __nv_bfloat16*>(x), sum, n,
                                   AddInFp32{}, 0.0F);
}

}  // namespace shardline::gpu
