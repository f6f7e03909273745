#pragma once

// The instructions of sm_90a. A host build gets these from tests/bench/emulator.

#include "bench/kernels/boxes.h"

#ifdef __CUDACC__

#include <cuda.h>

#include <stdexcept>

#include "bench/kernels/intrinsics.h"

namespace shardline::gpu {

using BoxMap = CUtensorMap;

/// The driver's function is looked up, so that the program links and starts where there is no driver.
inline BoxMap map_boxes(const BoxedTensor& tensor) {
  static const auto encode = [] {
    void* found = nullptr;
#if CUDART_VERSION >= 12050
    cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, cudaEnableDefault);
#else
    cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &found, cudaEnableDefault);
#endif
    return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(found);
  }();
  std::array<cuuint64_t, 4> sizes{};
  std::array<cuuint64_t, 4> byte_strides{};
  for (std::size_t i = 0; i < 4; ++i) {
    sizes[i] = static_cast<cuuint64_t>(tensor.sizes[i]);
    byte_strides[i] = static_cast<cuuint64_t>(2 * tensor.strides[i]);
  }
  const std::array<cuuint32_t, 4> box{kBoxWidth, static_cast<cuuint32_t>(tensor.box_rows), 1, 1};
  const std::array<cuuint32_t, 4> every_element{1, 1, 1, 1};
  BoxMap map{};
  if (encode == nullptr ||
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, 4, const_cast<void*>(tensor.start), sizes.data(),
             &byte_strides[1], box.data(), every_element.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
             CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
             CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) != CUDA_SUCCESS) {
    throw std::runtime_error("the driver failed to describe a tensor to the copy engine");
  }
  return map;
}

__device__ inline void prefetch_map(const BoxMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

/// Orders this thread's stores to shared memory before the copy engine's later use of it.
__device__ inline void show_to_copy_engine() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

/// A whole warpgroup gives up all but kRegisters for each thread, or waits to have that many.
template <int kRegisters>
__device__ void keep_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
__device__ void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// A barrier in shared memory. A phase ends when all its arrivals, and the bytes that they announced, have
/// come.
class PhaseBarrier {
 public:
  __device__ void start(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(&state_)), "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(&state_)) : "memory");
  }

  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(&state_)),
                 "r"(bytes)
                 : "memory");
  }

  /// Until the current phase's number has another parity.
  __device__ void wait_past(int parity) {
    for (int ended = 0; ended == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
          : "=r"(ended)
          : "r"(shared_address(&state_)), "r"(parity)
          : "memory");
    }
  }

 private:
  std::uint64_t state_;
};

/// The box's bytes count towards the barrier's phase.
__device__ inline void start_box_load(void* shared, const BoxMap& map, BoxCorner at, PhaseBarrier& barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, "
      "%5}], [%6];" ::"r"(shared_address(shared)),
      "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(shared_address(&barrier))
      : "memory");
}

__device__ inline void start_box_store(const void* shared, const BoxMap& map, BoxCorner at) {
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%1, {%2, %3, %4, %5}], [%0];" ::"r"(
                   shared_address(shared)),
               "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3])
               : "memory");
  asm volatile("cp.async.bulk.commit_group;" ::: "memory");
}

/// Until all but this thread's last kPending stores have read their shared memory.
template <int kPending>
__device__ void wait_for_box_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

/// Of 64 x kColumns sums, a warp holds 16 rows, laid over its lanes as kColumns / 8 of mma_m16n8k16's.
template <int kColumns>
using WarpgroupSums = std::array<float, kColumns / 2>;

__device__ inline void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ inline void commit_products() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

/// Until all but the last kPending committed groups of products are done.
template <int kPending, std::size_t kSums>
__device__ void wait_for_products(std::array<float, kSums>& sums) {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
  if constexpr (kPending == 0) {
#pragma unroll
    for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");  // so that no use moves above the wait
  }
}

__device__ inline std::uint64_t descriptor_of(SharedOperand operand) {
  constexpr std::uint64_t kSwizzled = std::uint64_t{1} << 62;
  return kSwizzled | std::uint64_t{kSwizzleBytes / 16} << 32 |
         static_cast<std::uint32_t>(operand.box_bytes / 16) << 16 |
         (shared_address(operand.start) & 0x3ffff) / 16;
}

// An asm statement must name each register, and takes only literal text.
#define SHARDLINE_SUMS_4(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SHARDLINE_SUMS_16(i) \
  SHARDLINE_SUMS_4(i), SHARDLINE_SUMS_4(i + 4), SHARDLINE_SUMS_4(i + 8), SHARDLINE_SUMS_4(i + 12)
#define SHARDLINE_SUMS_32(i) SHARDLINE_SUMS_16(i), SHARDLINE_SUMS_16(i + 16)
// clang-format off
#define SHARDLINE_NAMES_64 \
  "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
  "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, " \
  "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, " \
  "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define SHARDLINE_NAMES_128 SHARDLINE_NAMES_64 ", " \
  "%64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, " \
  "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, " \
  "%96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, " \
  "%112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
// clang-format on
#define SHARDLINE_WGMMA(columns, names, a_name, b_name, add_name, transposes, ...)                         \
  asm volatile("{ .reg .pred p; setp.ne.b32 p, " add_name ", 0; wgmma.mma_async.sync.aligned.m64n" columns \
               "k16.f32.bf16.bf16 {" names "}, " a_name ", " b_name ", p, 1, 1, " transposes "; }"         \
               : __VA_ARGS__                                                                               \
               : "l"(descriptor_of(a)), "l"(descriptor_of(b)), "r"(int{add}), "n"(int{!kAAlongK}),         \
                 "n"(int{!kBAlongK}))

/// Four warps start on sums = A (64 x 16) B (16 x kColumns), plus the old sums if `add`.
template <int kColumns, bool kAAlongK, bool kBAlongK>
__device__ void start_product(float* sums, SharedOperand a, SharedOperand b, bool add) {
  if constexpr (kColumns == 128) {
    SHARDLINE_WGMMA("128", SHARDLINE_NAMES_64, "%64", "%65", "%66", "%67, %68", SHARDLINE_SUMS_32(0),
                    SHARDLINE_SUMS_32(32));
  } else {
    static_assert(kColumns == 256);
    SHARDLINE_WGMMA("256", SHARDLINE_NAMES_128, "%128", "%129", "%130", "%131, %132", SHARDLINE_SUMS_32(0),
                    SHARDLINE_SUMS_32(32), SHARDLINE_SUMS_32(64), SHARDLINE_SUMS_32(96));
  }
}

}  // namespace shardline::gpu

#endif
