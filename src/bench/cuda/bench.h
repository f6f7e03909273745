#pragma once

#include "bench/cuda/blas.h"
#include "bench/cuda/reference.h"
#include "bench/cuda/timer.h"
#include "bench/harness.h"

namespace shardline::gpu {

inline constexpr std::array kElements{Element::fp32, Element::bf16};
constexpr DType dtype_of(Element element) { return element == Element::fp32 ? DType::fp32 : DType::bf16; }

/// How to tell whether work gave the right result.
struct Checker {
  Work poison;  ///< all that the work writes
  std::function<Verdict()> judge;
};

/// The device, with what every measurement on it shares.
class Bench {
 public:
  /// Throws UnavailableError if there is no device that can run the kernels.
  explicit Bench(const BenchOptions& options);

  /// Checks the work, times it if it is right, and fills in those fields of the case.
  [[nodiscard]] KernelCase measure(KernelCase described, const Checker& checker, const Work& work) const;

  /// Adds a library's time to `baselines`. A wrong result joins `cases` instead, and a failure `errors`.
  void measure_baseline(const std::string& library, KernelCase described, const Checker& checker,
                        const Work& work, std::vector<Baseline>& baselines, std::vector<KernelCase>& cases);

  /// Fresh values at each call.
  std::vector<float> random_values(std::int64_t n);

  [[nodiscard]] Chip chip() const {
    return {device.multiProcessorCount, scratch_.floats(), device.major == 9 && device.minor == 0};
  }

  bool quick;
  cudaDeviceProp device;
  Timer timer;
  Blas blas;
  std::vector<std::string> errors;  ///< of the parts that could not be measured

 private:
  DeviceArray scratch_{kScratchFloats, Element::fp32};
  std::uint64_t seed_ = 0;
};

/// The elements of a large input: a power of two, up to 1 GiB of fp32, within a quarter of the free memory.
std::int64_t streaming_elements();

Probes probe(Bench& bench);
void measure_reductions(Bench& bench, std::vector<KernelCase>& cases);
void measure_matvecs(Bench& bench, std::vector<KernelCase>& cases);
void measure_einsums(Bench& bench, std::vector<KernelCase>& cases);

}  // namespace shardline::gpu
