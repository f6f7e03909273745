#include "bench/cuda/blas.h"

#include <utility>

#include "base/format.h"

namespace shardline::gpu {
namespace {

constexpr float kAlpha = 1;
constexpr float kBeta = 0;  // so the poisoned output is not read

void check_blas(cublasStatus_t status, std::string_view action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw std::runtime_error(fmt::format("cuBLAS failed to {}: {}", action, cublasGetStatusString(status)));
}

int blas_int(std::int64_t value) {
  if (!std::in_range<int>(value)) throw std::runtime_error(fmt::format("{} is too large for cuBLAS", value));
  return static_cast<int>(value);
}

cublasOperation_t operation(bool transposed) { return transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

Blas::Blas() {
  cublasHandle_t handle = nullptr;
  check_blas(cublasCreate(&handle), "start");
  handle_.reset(handle);
  // Without this a split product may add its parts in bf16.
  check_blas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
             "set its precision");
}

std::string Blas::version() const {
  int number = 0;
  check_blas(cublasGetVersion(handle_.get(), &number), "give its version");
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

void Blas::dot(std::int64_t n, const float* x, const float* y, float* product) const {
  // A result on the host would make the call wait for it.
  check_blas(cublasSetPointerMode(handle_.get(), CUBLAS_POINTER_MODE_DEVICE), "take a result on the device");
  const cublasStatus_t status = cublasSdot(handle_.get(), blas_int(n), x, 1, y, 1, product);
  check_blas(cublasSetPointerMode(handle_.get(), CUBLAS_POINTER_MODE_HOST), "take factors from the host");
  check_blas(status, "run a dot product");
}

void Blas::gemv(Element element, const Matrix& a, const void* x, float* y) const {
  // cuBLAS sees a row-major matrix as its transpose, and takes the sizes of what is stored.
  const int m = blas_int(a.row_major ? a.columns : a.rows);
  const int n = blas_int(a.row_major ? a.rows : a.columns);
  if (element == Element::fp32) {
    check_blas(
        cublasSgemv(handle_.get(), operation(a.row_major), m, n, &kAlpha, static_cast<const float*>(a.values),
                    m, static_cast<const float*>(x), 1, &kBeta, y, 1),
        "run an fp32 gemv");
    return;
  }
  // Only the batched gemv takes bf16 inputs with an fp32 result.
  check_blas(cublasTSSgemvStridedBatched(handle_.get(), operation(a.row_major), m, n, &kAlpha,
                                         static_cast<const __nv_bfloat16*>(a.values), m, a.rows * a.columns,
                                         static_cast<const __nv_bfloat16*>(x), 1, a.columns, &kBeta, y, 1,
                                         a.rows, 1),
             "run a bf16 gemv");
}

void Blas::gemm(Element element, const GemmCall& call, const void* a, const void* b, void* c) const {
  const cudaDataType type = element == Element::fp32 ? CUDA_R_32F : CUDA_R_16BF;
  check_blas(
      cublasGemmStridedBatchedEx(
          handle_.get(), operation(call.a.transposed), operation(call.b.transposed), blas_int(call.m),
          blas_int(call.n), blas_int(call.k), &kAlpha, a, type, blas_int(call.a.leading), call.a.batch_stride,
          b, type, blas_int(call.b.leading), call.b.batch_stride, &kBeta, c, type, blas_int(call.m),
          call.m * call.n, blas_int(call.batch), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
      "run a batched GEMM");
}

}  // namespace shardline::gpu
