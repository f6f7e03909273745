// The calls of cuBLAS that the benchmark makes, by BLAS's definitions. Matrices are column-major.

#include <cublas_v2.h>

#include "bench/cuda/stand_in.h"

struct cublasContext {
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
};

namespace shardline::stand_in {
namespace {

using gpu::Element;

struct Factor {
  const void* values;
  cublasOperation_t operation;
  std::int64_t leading;
  std::int64_t batch_stride = 0;

  [[nodiscard]] bool fits(int rows, int columns) const {
    return leading >= (operation == CUBLAS_OP_N ? rows : columns);
  }

  [[nodiscard]] double at(Element element, int batch, int row, int column) const {
    const std::int64_t within = operation == CUBLAS_OP_N ? row + column * leading : column + row * leading;
    return read_element(element, values, batch * batch_stride + within);
  }
};

struct Result {
  Element element;
  void* values;
  std::int64_t leading;
  std::int64_t batch_stride = 0;
};

struct Sizes {
  int batch;
  int m;
  int n;
  int k;
};

cublasStatus_t multiply(Sizes sizes, Element element, const Factor& a, const Factor& b, const Result& c) {
  if (!a.fits(sizes.m, sizes.k) || !b.fits(sizes.k, sizes.n) || c.leading < sizes.m)
    return CUBLAS_STATUS_INVALID_VALUE;
  for (int batch = 0; batch < sizes.batch && !is_timing(); ++batch) {
    for (int i = 0; i < sizes.m * sizes.n; ++i) {
      const int row = i % sizes.m;
      const int column = i / sizes.m;
      double sum = 0;
      for (int k = 0; k < sizes.k; ++k) sum += a.at(element, batch, row, k) * b.at(element, batch, k, column);
      write_element(c.element, c.values, batch * c.batch_stride + column * c.leading + row, sum);
    }
  }
  return CUBLAS_STATUS_SUCCESS;
}

/// Only C = A B is stood in for, with its factors of 1 and 0 on the host.
bool is_plain_product(cublasHandle_t handle, const void* alpha, const void* beta) {
  return handle->pointer_mode == CUBLAS_POINTER_MODE_HOST && *static_cast<const float*>(alpha) == 1 &&
         *static_cast<const float*>(beta) == 0;
}

/// `m` and `n` are the sizes of what is stored.
Sizes gemv_sizes(cublasOperation_t operation, int m, int n, int batch) {
  return operation == CUBLAS_OP_N ? Sizes{batch, m, 1, n} : Sizes{batch, n, 1, m};
}

}  // namespace
}  // namespace shardline::stand_in

using shardline::gpu::Element;
using shardline::stand_in::gemv_sizes;
using shardline::stand_in::is_plain_product;
using shardline::stand_in::is_planted;
using shardline::stand_in::multiply;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  static cublasContext context;
  *handle = &context;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasDestroy(cublasHandle_t /*handle*/) { return CUBLAS_STATUS_SUCCESS; }
cublasStatus_t cublasSetMathMode(cublasHandle_t /*handle*/, cublasMath_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}
const char* cublasGetStatusString(cublasStatus_t /*status*/) { return "the stand-in refuses the call"; }

cublasStatus_t cublasGetVersion(cublasHandle_t /*handle*/, int* version) {
  *version = CUBLAS_VERSION;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  handle->pointer_mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSdot(cublasHandle_t handle, int n, const float* x, int x_step, const float* y,
                          int y_step, float* product) {
  if (handle->pointer_mode != CUBLAS_POINTER_MODE_DEVICE) return CUBLAS_STATUS_NOT_SUPPORTED;
  return multiply({1, 1, 1, n}, Element::fp32, {x, CUBLAS_OP_N, x_step}, {y, CUBLAS_OP_T, y_step},
                  {Element::fp32, product, 1});
}

cublasStatus_t cublasSgemv(cublasHandle_t handle, cublasOperation_t operation, int m, int n,
                           const float* alpha, const float* a, int leading, const float* x, int x_step,
                           const float* beta, float* y, int y_step) {
  if (!is_plain_product(handle, alpha, beta) || y_step != 1) return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto sizes = gemv_sizes(operation, m, n, 1);
  return multiply(sizes, Element::fp32, {a, operation, leading}, {x, CUBLAS_OP_T, x_step},
                  {Element::fp32, y, sizes.m});
}

cublasStatus_t cublasTSSgemvStridedBatched(cublasHandle_t handle, cublasOperation_t operation, int m, int n,
                                           const float* alpha, const __nv_bfloat16* a, int leading,
                                           long long a_stride, const __nv_bfloat16* x, int x_step,
                                           long long x_stride, const float* beta, float* y, int y_step,
                                           long long y_stride, int batch) {
  if (!is_plain_product(handle, alpha, beta) || y_step != 1 || is_planted("unsupported_gemv"))
    return CUBLAS_STATUS_NOT_SUPPORTED;
  const auto sizes = gemv_sizes(operation, m, n, batch);
  return multiply(sizes, Element::bf16, {a, operation, leading, a_stride}, {x, CUBLAS_OP_T, x_step, x_stride},
                  {Element::fp32, y, sizes.m, y_stride});
}

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_operation,
                                          cublasOperation_t b_operation, int m, int n, int k,
                                          const void* alpha, const void* a, cudaDataType a_type,
                                          int a_leading, long long a_stride, const void* b,
                                          cudaDataType b_type, int b_leading, long long b_stride,
                                          const void* beta, void* c, cudaDataType c_type, int c_leading,
                                          long long c_stride, int batch, cublasComputeType_t compute_type,
                                          cublasGemmAlgo_t /*algorithm*/) {
  if (!is_plain_product(handle, alpha, beta) || a_type != c_type || b_type != c_type ||
      compute_type != CUBLAS_COMPUTE_32F) {
    return CUBLAS_STATUS_NOT_SUPPORTED;
  }
  const Element element = c_type == CUDA_R_32F ? Element::fp32 : Element::bf16;
  const cublasStatus_t status =
      multiply({batch, m, n, k}, element, {a, a_operation, a_leading, a_stride},
               {b, b_operation, b_leading, b_stride}, {element, c, c_leading, c_stride});
  if (batch > 1 && is_planted("zeroed_output")) shardline::stand_in::write_element(element, c, 0, 0);
  return status;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
