// src/bench/cuda/support_kernels.cu as plain loops.

#include "bench/cuda/support_kernels.h"

#include <functional>
#include <numeric>

#include "bench/cuda/stand_in.h"

namespace shardline::gpu {

cudaError_t launch_empty() { return cudaGetLastError(); }
cudaError_t launch_flush(int /*sms*/, void* /*poisoned*/, std::size_t /*bytes*/) {
  return cudaGetLastError();
}

cudaError_t launch_permute(Element element, int rank, const std::int64_t* sizes, const std::int64_t* strides,
                           const void* a, void* c) {
  const std::int64_t n = std::accumulate(sizes, sizes + rank, std::int64_t{1}, std::multiplies{});
  for (std::int64_t i = 0; i < n && !stand_in::is_timing(); ++i) {
    std::int64_t offset = 0;
    std::int64_t rest = i;
    for (int d = rank - 1; d >= 0; rest /= sizes[d--]) offset += rest % sizes[d] * strides[d];
    stand_in::write_element(element, c, i, stand_in::read_element(element, a, offset));
  }
  return cudaGetLastError();
}

cudaError_t launch_narrow(const float* a, std::int64_t n, void* bf16_values) {
  for (std::int64_t i = 0; i < n; ++i)
    stand_in::write_element(Element::bf16, bf16_values, i, stand_in::read_element(Element::fp32, a, i));
  return cudaGetLastError();
}

cudaError_t cub_sum(void* workspace, std::size_t& workspace_bytes, Element element, const void* x, int n,
                    float* sum) {
  if (workspace == nullptr) {
    workspace_bytes = 0;
  } else if (!stand_in::is_timing()) {
    double total = 0;
    for (int i = stand_in::is_planted("dropped_term") ? 1 : 0; i < n; ++i)
      total += stand_in::read_element(element, x, i);
    stand_in::write_element(Element::fp32, sum, 0, total);
  }
  return cudaGetLastError();
}

}  // namespace shardline::gpu
