#pragma once

#include <cublas_v2.h>

#include <string>

#include "bench/cuda/resources.h"
#include "bench/gpu_plan.h"

namespace shardline::gpu {

/// cuBLAS on the default stream. It accumulates in fp32 and does not use tf32.
class Blas {
 public:
  Blas();

  [[nodiscard]] std::string version() const;
  void dot(std::int64_t n, const float* x, const float* y, float* product) const;
  void gemv(Element element, const Matrix& a, const void* x, float* y) const;
  void gemm(Element element, const GemmCall& call, const void* a, const void* b, void* c) const;

 private:
  Owned<cublasHandle_t, cublasDestroy_v2> handle_;
};

}  // namespace shardline::gpu
