#include <numeric>

#include "base/format.h"
#include "bench/cuda/einsum_run.h"
#include "bench/cuda/support_kernels.h"

namespace shardline::gpu {
namespace {

constexpr Count kSectorBytes = 32;

/// Every prediction rests on the probes, so a wrong one ends the run.
double probe_seconds(const Bench& bench, const std::string& name, const Checker& checker, const Work& work) {
  const KernelCase measured = bench.measure({.name = name}, checker, work);
  if (!measured.correct) {
    throw std::runtime_error(
        fmt::format("{}: wrong result (relative error {})", name, measured.relative_error));
  }
  return measured.timing.seconds;
}

void probe_memory(Bench& bench, Probes& probes) {
  const std::vector<float> values = bench.random_values(bench.quick ? 1 << 22 : streaming_elements());
  const DeviceArray source(values, Element::fp32);
  const DeviceArray target(std::ssize(values), Element::fp32);
  const auto bytes = static_cast<double>(source.bytes());

  const Checker same{[&] { target.poison(); },
                     [&] { return target.download() == values ? Verdict{0, true} : Verdict{1, false}; }};
  probes.copy_bytes_per_s =
      2 * bytes / probe_seconds(bench, "copy probe", same, [&] {
        check(cudaMemcpyAsync(target.data(), source.data(), source.bytes(), cudaMemcpyDeviceToDevice),
              "copy");
      });

  // A library's kernel over two arrays, so that no case is predicted from its own twin.
  const DeviceArray product(1, Element::fp32);
  const std::array squares{std::inner_product(values.begin(), values.end(), values.begin(), 0.0)};
  const Checker all_read{[&] { product.poison(); },
                         [&] {
                           const double error = relative_error(product.download(), squares);
                           return Verdict{error, error <= 1e-4};
                         }};
  probes.read_bytes_per_s =
      2 * bytes / probe_seconds(bench, "read probe", all_read, [&] {
        bench.blas.dot(std::ssize(values), source.floats(), target.floats(), product.floats());
      });
}

/// The memory moves data on both edges of its clock.
double pin_rate() {
  int kilohertz = 0;
  int bits = 0;
  check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrMemoryClockRate, 0), "give the memory's clock");
  check(cudaDeviceGetAttribute(&bits, cudaDevAttrGlobalMemoryBusWidth, 0), "give the memory's width");
  return 2 * 1e3 * kilohertz * bits / 8;
}

void probe_gemm(Bench& bench, Probes& probes) {
  // No case runs this product, so no time is predicted from itself.
  const Shape square(2, bench.quick ? Count{256} : kGemmProbeSide);
  const EinsumProblem problem(bench, "ij,kj->ik", {square, square});
  const double side = problem.shapes[0][0].real();
  for (const Element element : kElements) {
    const EinsumRun run(problem, PlanOrder::best, PlanLowering::permuted, element);
    const std::string name = fmt::format("{} GEMM probe", name_of(dtype_of(element)));
    (element == Element::fp32 ? probes.fp32_flops : probes.bf16_flops) =
        2 * side * side * side / probe_seconds(bench, name, run.checker(), [&] { run.run(bench); });
  }
}

}  // namespace

Probes probe(Bench& bench) {
  Probes probes{
      .cache_bytes = bench.device.l2CacheSize, .line_bytes = kSectorBytes, .pin_bytes_per_s = pin_rate()};
  probe_gemm(bench, probes);
  probe_memory(bench, probes);
  probes.launch_seconds = bench.timer.time([] { check(launch_empty(), "launch an empty kernel"); }).seconds;
  return probes;
}

}  // namespace shardline::gpu
