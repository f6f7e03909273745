#include <malloc.h>

#include <fstream>

#include "base/format.h"
#include "bench/cuda/cutensor_plan.h"

namespace shardline::gpu {
namespace {

std::string cuda_version(cudaError_t (*query)(int*)) {
  int number = 0;
  check(query(&number), "give a version");
  return fmt::format("{}.{}", number / 1000, number % 1000 / 10);
}

std::vector<std::pair<std::string, std::string>> versions_of(const Bench& bench) {
  std::vector<std::pair<std::string, std::string>> versions{
      {"compute_capability", fmt::format("{}.{}", bench.device.major, bench.device.minor)},
      {"driver_cuda", cuda_version(cudaDriverGetVersion)},
      {"runtime", cuda_version(cudaRuntimeGetVersion)},
      {"cublas", bench.blas.version()},
      {"nvcc", SHARDLINE_VERSION_OF_NVCC}};
  // CUDA does not give the driver's own release, and some containers hide this file.
  if (std::string release; std::ifstream("/sys/module/nvidia/version") >> release) {
    versions.emplace_back("driver", release);
  }
  if (const auto version = cutensor_version()) versions.emplace_back("cutensor", *version);
  return versions;
}

KernelRun measure_gpu(const BenchOptions& options) {
  Bench bench(options);
  KernelRun run{Backend::cuda, bench.device.name, bench.device.multiProcessorCount, versions_of(bench),
                probe(bench)};
  run.memory_bytes = static_cast<std::int64_t>(bench.device.totalGlobalMem);
  for (const auto measure : {measure_reductions, measure_matvecs, measure_einsums})
    attempt(bench.errors, [&] { measure(bench, run.cases); });
  if (run.cases.empty()) throw std::runtime_error(join(bench.errors, "\n"));
  run.errors = bench.errors;
  return run;
}

}  // namespace
}  // namespace shardline::gpu

int main(int argc, char** argv) {
  // The cases reuse each other's host memory, since faulting in gigabytes afresh can outlast the kernels.
  mallopt(M_MMAP_MAX, 0);         // NOLINT(concurrency-mt-unsafe): no other thread exists yet
  mallopt(M_TRIM_THRESHOLD, -1);  // NOLINT(concurrency-mt-unsafe)
  return shardline::bench_main({argv, static_cast<std::size_t>(argc)}, shardline::gpu::measure_gpu);
}
