#include "bench/cuda/bench.h"

#include <algorithm>
#include <bit>

#include "base/format.h"

namespace shardline::gpu {
namespace {

constexpr std::size_t kLeastFreeBytes = std::size_t{1} << 30U;

cudaDeviceProp open_device() {
  int driver = 0;
  cudaError_t status = cudaDriverGetVersion(&driver);
  if (status == cudaSuccess && driver == 0) throw UnavailableError("no NVIDIA driver is installed");
  int count = 0;
  if (status == cudaSuccess) status = cudaGetDeviceCount(&count);
  if (status == cudaSuccess) status = count == 0 ? cudaErrorNoDevice : cudaSetDevice(0);
  if (status != cudaSuccess) {
    throw UnavailableError(fmt::format("no usable GPU: {} (the driver has CUDA {}.{}; this build uses {}.{})",
                                       cudaGetErrorString(status), driver / 1000, driver % 1000 / 10,
                                       CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10));
  }
  cudaDeviceProp device{};
  check(cudaGetDeviceProperties(&device, 0), "describe the device");
  if (device.major < 8) {
    throw UnavailableError(fmt::format("{} has compute capability {}.{}; the kernels need 8.0 or later",
                                       device.name, device.major, device.minor));
  }
  if (const std::size_t free = free_bytes(); free < kLeastFreeBytes) {
    throw UnavailableError(fmt::format("{} has {} MiB free; the benchmark needs {}", device.name, free >> 20U,
                                       kLeastFreeBytes >> 20U));
  }
  return device;
}

}  // namespace

Bench::Bench(const BenchOptions& options)
    : quick(options.quick), device(open_device()), timer(device, quick ? 0 : 0.1) {}

KernelCase Bench::measure(KernelCase described, const Checker& checker, const Work& work) const {
  show_progress(described.name);
  try {
    scratch_.poison();
    checker.poison();
    work();
    check(cudaGetLastError(), "launch a kernel");
    check(cudaDeviceSynchronize(), "finish a kernel");
    const Verdict verdict = checker.judge();
    described.relative_error = verdict.relative_error;
    described.correct = verdict.right;
    if (described.correct) described.timing = timer.time(work);
  } catch (const std::runtime_error& error) {
    cudaGetLastError();  // or the next case would be blamed for it
    throw std::runtime_error(fmt::format("{}: {}", described.name, error.what()));
  }
  return described;
}

void Bench::measure_baseline(const std::string& library, KernelCase described, const Checker& checker,
                             const Work& work, std::vector<Baseline>& baselines,
                             std::vector<KernelCase>& cases) {
  described.name = fmt::format("{} {}", library, described.name);
  described.tuned = false;
  attempt(errors, [&] {
    const KernelCase measured = measure(std::move(described), checker, work);
    if (measured.correct) {
      baselines.push_back({library, measured.timing.seconds});
    } else {
      cases.push_back(measured);
    }
  });
}

std::vector<float> Bench::random_values(std::int64_t n) {
  std::vector<float> values(static_cast<std::size_t>(n));
  fill_random(values, ++seed_);
  return values;
}

std::int64_t streaming_elements() {
  return static_cast<std::int64_t>(std::bit_floor(std::min(free_bytes() / 16, std::size_t{1} << 28U)));
}

}  // namespace shardline::gpu
