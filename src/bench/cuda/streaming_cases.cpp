#include <bit>
#include <cmath>
#include <numeric>

#include "base/format.h"
#include "bench/cuda/bench.h"
#include "bench/cuda/reference.h"
#include "bench/cuda/support_kernels.h"

namespace shardline::gpu {
namespace {

/// The inputs are exact in both types and the result is fp32, so only the order of the sum can differ.
Checker fp32_checker(const DeviceArray& result, std::span<const double> reference) {
  return {[&result] { result.poison(); },
          [&result, reference] {
            const double error = relative_error(result.download(), reference);
            return Verdict{error, error <= 1e-5};
          }};
}

void measure_reduction(Bench& bench, std::int64_t n, bool whole_ladder, std::vector<KernelCase>& cases) {
  const std::vector<float> values = bench.random_values(n);
  const std::array reference{std::accumulate(values.begin(), values.end(), 0.0)};
  const DeviceArray sum(1, Element::fp32);
  const Checker checker = fp32_checker(sum, reference);
  for (const Element element : kElements) {
    const DeviceArray x(values, element);
    KernelCase base{.kernel = Kernel::reduction, .dtype = dtype_of(element), .shapes = {{n}}};
    base.name = fmt::format("{} {}", name_of(base.dtype), n);

    std::size_t workspace_bytes = 0;
    const auto run_cub = [&](void* workspace) {
      check(cub_sum(workspace, workspace_bytes, element, x.data(), static_cast<int>(n), sum.floats()),
            "run CUB");
    };
    attempt(bench.errors, [&] {
      run_cub(nullptr);
      const DeviceMemory workspace = allocate_bytes(workspace_bytes + 1);  // never null
      bench.measure_baseline("CUB", base, checker, [&] { run_cub(workspace.get()); }, base.baselines, cases);
    });

    for (const ReductionRung rung : all_of_enum<ReductionRung>()) {
      KernelCase variant = base;
      variant.name = fmt::format("{} {}", name_of(rung), base.name);
      variant.tuned = rung == ReductionRung::wide_loads;
      if (!variant.tuned && !whole_ladder) continue;
      cases.push_back(bench.measure(variant, checker,
                                    [&] { reduce(bench.chip(), rung, element, x.data(), n, sum.floats()); }));
    }
  }
}

Access access_of(MatvecRung rung, bool row_major) {
  const bool strided = rung == (row_major ? MatvecRung::thread_per_row : MatvecRung::warp_per_row);
  return strided ? Access::strided : Access::contiguous;
}

void measure_matvec(Bench& bench, std::int64_t rows, std::int64_t columns, std::vector<KernelCase>& cases) {
  const std::vector<float> matrix = bench.random_values(rows * columns);
  const std::vector<float> vector = bench.random_values(columns);
  const std::vector<double> by_rows = reference_matvec({rows, columns, true}, matrix, vector);
  const std::vector<double> by_columns = reference_matvec({rows, columns, false}, matrix, vector);
  const DeviceArray y(rows, Element::fp32);
  for (const Element element : kElements) {
    const DeviceArray values(matrix, element);
    const DeviceArray x(vector, element);
    for (const bool row_major : {true, false}) {
      const Matrix a{values.data(), rows, columns, row_major};
      const Checker checker = fp32_checker(y, row_major ? by_rows : by_columns);
      KernelCase base{.kernel = Kernel::matvec, .dtype = dtype_of(element), .shapes = {{rows, columns}}};
      base.name =
          fmt::format("{}-major {} {}x{}", row_major ? "row" : "column", name_of(base.dtype), rows, columns);
      bench.measure_baseline(
          "cuBLAS gemv", base, checker, [&] { bench.blas.gemv(element, a, x.data(), y.floats()); },
          base.baselines, cases);

      for (const MatvecRung rung : all_of_enum<MatvecRung>()) {
        KernelCase variant = base;
        variant.name = fmt::format("{} {}", name_of(rung), base.name);
        variant.tuned = rung == MatvecRung::tuned;
        variant.access = access_of(rung, row_major);
        cases.push_back(bench.measure(variant, checker,
                                      [&] { matvec(bench.chip(), rung, element, a, x.data(), y.floats()); }));
      }
    }
  }
}

}  // namespace

void measure_reductions(Bench& bench, std::vector<KernelCase>& cases) {
  if (bench.quick) {
    for (const std::int64_t n : {1, 1021, 1'000'003}) measure_reduction(bench, n, true, cases);
    return;
  }
  // The ladder runs only where the atomic rung's one fp32 total stays exact.
  const std::int64_t most = streaming_elements();
  measure_reduction(bench, most / 16, true, cases);
  measure_reduction(bench, most, false, cases);
}

void measure_matvecs(Bench& bench, std::vector<KernelCase>& cases) {
  if (bench.quick) {
    for (const auto& [rows, columns] :
         {std::pair{2, 3}, {3, 20'011}, {20'011, 5}, {517, 1031}, {520, 1032}}) {
      measure_matvec(bench, rows, columns, cases);
    }
    return;
  }
  const std::int64_t most = streaming_elements();
  for (const std::int64_t elements : {most / 16, most}) {
    const auto rows =
        static_cast<std::int64_t>(std::bit_floor(static_cast<std::uint64_t>(std::sqrt(elements))));
    measure_matvec(bench, rows, elements / rows, cases);
  }
}

}  // namespace shardline::gpu
