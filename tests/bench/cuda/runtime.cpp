// The calls of CUDA's runtime that the benchmark makes, for a made-up GPU of two SMs.

#include <cuda_runtime_api.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <vector>

#include "bench/cuda/stand_in.h"
#include "bench/emulator/emulator.h"

struct CUevent_st {};

namespace shardline::stand_in {
namespace {

constexpr std::size_t kMemoryBytes = std::size_t{2} << 30U;

struct Allocation {
  Allocation(std::size_t bytes, std::size_t usable) : storage(bytes), range(storage.data(), usable) {}

  std::vector<std::byte> storage;
  emulator::DeviceRange range;
};

struct Device {
  Device() { choose_blocks(); }

  void choose_blocks() {
    run.only_block.reset();
    if (is_planted("lost_blocks")) run.only_block = 0;
    if (timing) run.only_block = -1;
  }

  /// As on a GPU, a fault in a kernel fails every later call.
  [[nodiscard]] cudaError_t status() const {
    return run.violation.empty() ? cudaSuccess : cudaErrorLaunchFailure;
  }

  [[nodiscard]] bool holds(const void* start, std::size_t bytes) const {
    const auto found = allocations.find(start);
    return found != allocations.end() && bytes <= found->second->storage.size();
  }

  emulator::Run run;
  std::map<const void*, std::unique_ptr<Allocation>> allocations;
  bool timing = false;
};

Device& device() {
  static Device instance;
  return instance;
}

}  // namespace

bool is_planted(std::string_view fault) {
  const char* faults = std::getenv("PLANTED_FAULTS");  // NOLINT(concurrency-mt-unsafe): there is one thread
  return faults != nullptr && std::string_view(faults).find(fault) != std::string_view::npos;
}

bool is_timing() { return device().timing; }

}  // namespace shardline::stand_in

using shardline::stand_in::device;
using shardline::stand_in::is_planted;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int number) { return number == 0 ? cudaSuccess : cudaErrorInvalidDevice; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*number*/) {
  *properties = {.name = "stand-in", .totalGlobalMem = shardline::stand_in::kMemoryBytes};
  properties->major = is_planted("old_gpu") ? 7 : 9;
  properties->multiProcessorCount = 2;
  properties->l2CacheSize = 1 << 20;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int /*number*/) {
  if (attribute != cudaDevAttrMemoryClockRate && attribute != cudaDevAttrGlobalMemoryBusWidth)
    return cudaErrorInvalidValue;
  *value = attribute == cudaDevAttrMemoryClockRate ? 1'000'000 : 256;
  return cudaSuccess;
}

/// Once the benchmark has started, little is free, so that its einsums shrink to what a CPU can emulate.
cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *total = shardline::stand_in::kMemoryBytes;
  *free = device().allocations.empty() ? *total : std::size_t{2} << 20U;
  return device().status();
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  constexpr std::size_t kShortened = std::size_t{1021} * 4;  // one of the quick set's vectors
  const std::size_t usable = bytes == kShortened && is_planted("short_array") ? bytes - 4 : bytes;
  if (device().status() != cudaSuccess) return device().status();
  auto allocation = std::make_unique<shardline::stand_in::Allocation>(bytes, usable);
  *memory = allocation->storage.data();
  device().allocations[*memory] = std::move(allocation);
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  return device().allocations.erase(memory) == 1 ? cudaSuccess : cudaErrorInvalidValue;
}

cudaError_t cudaMemset(void* target, int byte, std::size_t bytes) {
  if (!device().holds(target, bytes)) return cudaErrorInvalidValue;
  std::memset(target, byte, bytes);
  return device().status();
}

cudaError_t cudaMemcpy(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind) {
  if (device().holds(target, bytes) != (kind != cudaMemcpyDeviceToHost) ||
      device().holds(source, bytes) != (kind != cudaMemcpyHostToDevice)) {
    return cudaErrorInvalidValue;
  }
  std::memcpy(target, source, bytes);
  return device().status();
}

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t /*stream*/) {
  return cudaMemcpy(target, source, bytes, kind);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  static CUevent_st the_event;
  *event = &the_event;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t /*event*/) { return cudaSuccess; }

cudaError_t cudaEventRecord(cudaEvent_t /*event*/, cudaStream_t /*stream*/) {
  device().timing = !device().timing;
  device().choose_blocks();
  return device().status();
}

cudaError_t cudaEventSynchronize(cudaEvent_t /*event*/) { return device().status(); }

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t /*start*/, cudaEvent_t /*stop*/) {
  *milliseconds = 1;
  return device().timing ? cudaErrorNotReady : cudaSuccess;
}

cudaError_t cudaDeviceSynchronize() { return device().status(); }
cudaError_t cudaGetLastError() { return device().status(); }
const char* cudaGetErrorName(cudaError_t /*status*/) { return "a stand-in's error"; }

const char* cudaGetErrorString(cudaError_t status) {
  return status == cudaErrorLaunchFailure ? device().run.violation.c_str() : "an argument is invalid";
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
