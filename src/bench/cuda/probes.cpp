#include <bit>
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

  const Checker same{[&] { target.poison(); }, [&] { return target.download() == values ? 0.0 : 1.0; }};
  probes.copy_bytes_per_s =
      2 * bytes / probe_seconds(bench, "copy probe", same, [&] {
        check(cudaMemcpyAsync(target.data(), source.data(), source.bytes(), cudaMemcpyDeviceToDevice),
              "copy");
      });

  const int sms = bench.device.multiProcessorCount;
  const DeviceArray sums(std::int64_t{sms} * kChecksumsPerSm, Element::fp32);
  const auto checksum = [](const std::vector<float>& words) {
    return std::accumulate(words.begin(), words.end(), 0U,
                           [](unsigned sum, float word) { return sum + std::bit_cast<unsigned>(word); });
  };
  const Checker all_read{[&] { sums.poison(); },
                         [&] { return checksum(sums.download()) == checksum(values) ? 0.0 : 1.0; }};
  probes.read_bytes_per_s =
      bytes / probe_seconds(bench, "read probe", all_read, [&] {
        check(launch_checksum(sms, source.data(), source.bytes(), static_cast<std::uint32_t*>(sums.data())),
              "read");
      });
}

void probe_gemm(Bench& bench, Probes& probes) {
  // No case runs this product, so no time is predicted from itself.
  const Shape square(2, bench.quick ? 256 : 8192);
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
  Probes probes{.cache_bytes = bench.device.l2CacheSize, .line_bytes = kSectorBytes};
  probe_gemm(bench, probes);
  probe_memory(bench, probes);
  probes.launch_seconds = bench.timer.time([] { check(launch_empty(), "launch an empty kernel"); }).seconds;
  return probes;
}

}  // namespace shardline::gpu
