#pragma once

// Device code that the benchmark needs and does not itself judge. Each call queues its work on the default
// stream and returns the status.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "bench/kernels/kernels.h"

namespace shardline::gpu {

cudaError_t launch_empty();

/// Reads `bytes` of ones, to push all else out of L2.
cudaError_t launch_flush(int sms, void* poisoned, std::size_t bytes);

/// c, dense, = a at the given sizes and strides, outermost first.
cudaError_t launch_permute(Element element, int rank, const std::int64_t* sizes, const std::int64_t* strides,
                           const void* a, void* c);

cudaError_t launch_narrow(const float* a, std::int64_t n, void* bf16_values);

/// CUB's reduction, in fp32. With a null `workspace` it only sets `workspace_bytes`.
cudaError_t cub_sum(void* workspace, std::size_t& workspace_bytes, Element element, const void* x, int n,
                    float* sum);

}  // namespace shardline::gpu
