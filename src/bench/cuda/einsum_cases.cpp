#include <algorithm>

#include "base/format.h"
#include "bench/cuda/cutensor_plan.h"
#include "bench/kernels/contraction_tiling.h"

namespace shardline::gpu {
namespace {

struct EinsumCase {
  std::string text;
  std::vector<Shape> shapes;
  bool whole_ladder = true;  ///< false where the lower rungs would take seconds
};

std::vector<EinsumCase> einsum_cases(bool quick) {
  if (!quick) {
    return {{"ij,jk->ik", {{2048, 2048}, {2048, 2048}}},
            {"ij,jk->ik", {{4096, 4096}, {4096, 4096}}, false},
            {"bshd,bthd->bhst", {{2, 1024, 16, 128}, {2, 1024, 16, 128}}, false},
            {"abcd,aefd->aefbc", {{4, 32, 32, 768}, {4, 32, 48, 768}}, false},
            {"ji,jk->ik", {{65'536, 256}, {65'536, 256}}, false},
            {"abcd,bedf->aecf", {{64, 32, 32, 64}, {32, 32, 64, 64}}},
            {"ij,jk,kl->il", {{4096, 64}, {64, 4096}, {4096, 4096}}, false},
            {"ij,jk,k->i", {{4096, 4096}, {4096, 4096}, {4096}}, false}};
  }
  return {{"ij,jk->ik", {{131, 67}, {67, 259}}},
          {"ji,kj->ik", {{72, 136}, {264, 72}}},
          {"ij,jk->ik", {{136, 200}, {200, 72}}},
          {"ji,jk->ik", {{2056, 40}, {2056, 136}}},
          {"bji,bjk->bik", {{70, 72, 136}, {70, 72, 184}}},
          {"abcd,aefd->aefbc", {{35, 5, 56, 136}, {35, 4, 33, 136}}},
          {"bshd,bthd->bhst", {{17, 40, 15, 72}, {17, 248, 15, 72}}},
          {"ij,jk->ki", {{37, 1031}, {1031, 19}}},
          {"bshd,bthd->bhst", {{3, 37, 5, 19}, {3, 41, 5, 19}}},
          {"abcd,bedf->aecf", {{7, 5, 11, 13}, {5, 9, 13, 17}}},
          {"ij,jk,kl->il", {{101, 7}, {7, 103}, {103, 107}}},
          {"ij,jk,k->i", {{101, 103}, {103, 107}, {107}}},
          {"iij,jkl->ki", {{33, 33, 17}, {17, 35, 3}}},
          {"bij,bj->bi", {{5, 33, 65}, {5, 65}}},
          {"ij,ji->ij", {{33, 65}, {65, 33}}},
          {"i,i->", {{10'007}, {10'007}}},
          {"ij->", {{129, 257}}}};
}

std::string shapes_text(const std::vector<Shape>& shapes) {
  std::vector<std::string> words;
  for (const Shape& shape : shapes) words.push_back(join(shape, "x"));
  return join(words, ",");
}

/// The highest rung that does not fall back to the one below in every step.
ContractionRung top_rung(const Bench& bench, const EinsumRun& run) {
  if (run.element() == Element::fp32) return ContractionRung::tiled;
  const bool suited = std::ranges::any_of(run.plan().launches, [&](const Launch& launch) {
    return multiplies_matrices(launch) &&
           suits_warpgroups(bench.chip(), lay_out(std::get<ContractCall>(launch.call).shape, kBf16Pack, {}));
  });
  return suited ? ContractionRung::warpgroup : ContractionRung::tensor_core;
}

/// The library's way is a case of its own, since the model predicts it too, and then our kernels' baseline.
void measure_order(Bench& bench, const EinsumProblem& problem, KernelCase base, Element element,
                   bool whole_ladder, std::vector<KernelCase>& cases) {
  attempt(bench.errors, [&] {
    const EinsumRun run(problem, base.order, PlanLowering::permuted, element);
    const auto& launches = run.plan().launches;
    if (std::any_of(launches.begin(), launches.end(),
                    [](const Launch& launch) { return std::holds_alternative<GemmCall>(launch.call); })) {
      KernelCase permuted = base;
      permuted.name = "permute+cuBLAS " + base.name;
      permuted.lowering = PlanLowering::permuted;
      cases.push_back(bench.measure(permuted, run.checker(), [&] { run.run(bench); }));
      if (cases.back().correct) base.baselines.push_back({"permute+cuBLAS", cases.back().timing.seconds});
    }
  });

  const EinsumRun run(problem, base.order, PlanLowering::native, element);
  attempt(bench.errors, [&] {
    if (const Work work = cutensor_work(run))
      bench.measure_baseline("cuTENSOR", base, run.checker(), work, base.baselines, cases);
  });
  const bool has_rungs =
      std::any_of(run.plan().launches.begin(), run.plan().launches.end(), multiplies_matrices);
  const ContractionRung top = top_rung(bench, run);
  const ContractionRung slow_below = std::min(top, ContractionRung::tensor_core);
  for (const ContractionRung rung : all_of_enum<ContractionRung>()) {
    if (rung > top || (rung < top && !has_rungs) || (rung < slow_below && !whole_ladder)) continue;
    KernelCase variant = base;
    variant.name = fmt::format("{} {}", has_rungs ? name_of(rung) : "specialised", base.name);
    variant.tuned = false;
    cases.push_back(bench.measure(variant, run.checker(), [&] { run.run(bench, rung); }));
  }
}

}  // namespace

void measure_einsums(Bench& bench, std::vector<KernelCase>& cases) {
  std::vector<std::string> measured;
  for (const EinsumCase& wanted : einsum_cases(bench.quick)) {
    const EinsumProblem problem(bench, wanted.text, wanted.shapes);
    const std::string title = fmt::format("{} {}", wanted.text, shapes_text(problem.shapes));
    if (std::count(measured.begin(), measured.end(), title) > 0) continue;  // it shrank into an earlier case
    measured.push_back(title);
    const bool two_orders = problem.shapes.size() > 2;
    for (const Element element : kElements) {
      for (const PlanOrder order : all_of_enum<PlanOrder>()) {
        if (order != PlanOrder::best && !two_orders) continue;
        KernelCase base{.kernel = Kernel::einsum,
                        .dtype = dtype_of(element),
                        .shapes = problem.shapes,
                        .expr = wanted.text,
                        .order = order};
        base.name = fmt::format("{} {}", name_of(base.dtype), title);
        if (two_orders) base.name += fmt::format(" {}", name_of(order));
        measure_order(bench, problem, base, element, wanted.whole_ladder, cases);
      }
    }
  }
}

}  // namespace shardline::gpu
