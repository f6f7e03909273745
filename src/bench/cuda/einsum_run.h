#pragma once

#include <map>

#include "bench/cuda/bench.h"
#include "bench/cuda/reference.h"

namespace shardline::gpu {

/// An expression with its plans, random operands and their fp64 result.
struct EinsumProblem {
  /// Halves the sizes until every plan fits in half of the free memory.
  EinsumProblem(Bench& bench, const std::string& text, std::vector<Shape> wanted);

  std::vector<Shape> shapes;
  Expression expression;
  EinsumAnswer plans;
  std::vector<std::vector<float>> operands;
  std::map<PlanOrder, SampledOutput> references;  ///< each order rounds other intermediates
};

/// One plan with its buffers on the device.
class EinsumRun {
 public:
  EinsumRun(const EinsumProblem& problem, PlanOrder order, PlanLowering lowering, Element element);

  /// `rung` serves the steps that multiply matrices.
  void run(const Bench& bench, ContractionRung rung = ContractionRung::tiled) const;

  [[nodiscard]] Checker checker() const;
  [[nodiscard]] const GpuPlan& plan() const { return plan_; }
  [[nodiscard]] Element element() const { return element_; }
  [[nodiscard]] void* buffer(std::size_t number) const { return buffers_[number].data(); }

 private:
  const EinsumProblem& problem_;
  PlanOrder order_;
  Element element_;
  GpuPlan plan_;
  std::vector<DeviceArray> buffers_;
};

inline bool multiplies_matrices(const Launch& launch) {
  const auto* call = std::get_if<ContractCall>(&launch.call);
  return call != nullptr && call->as_matrices;
}

}  // namespace shardline::gpu
