#pragma once

// The fp64 results that the kernels are held to. They are computed on the host, with no CUDA and no BLAS.

#include <span>

#include "bench/gpu_plan.h"

namespace shardline::gpu {

struct Verdict {
  double relative_error = 0;  ///< by norm, against the fp64 reference
  bool right = false;
};

/// An einsum's output on a grid of indices.
struct SampledOutput {
  std::vector<std::vector<std::int64_t>> indices;  ///< by label
  std::vector<double> values;                      ///< row-major over the grid

  /// This and the next: for each value, the root of a sum of squares, which is how independent errors add.
  std::vector<double> term_sizes;
  std::vector<double> inherited;  ///< its error if each intermediate were off by its own size
};

/// The whole output if it has at most `most` entries; if not, an even grid that includes its corners.
SampledOutput sample_einsum(const Expression& expression, const EinsumPlan& plan,
                            const std::vector<std::vector<float>>& operands, double most);

/// The relative error of a result that lies in `buffer` as `view` says; infinite if any entry, sampled or
/// not, is not finite.
double sampled_error(const Expression& expression, const SampledOutput& reference, const View& view,
                     std::span<const float> buffer);

/// Right if the norm of the error is small and no sample is further off than rounding to `element` explains.
/// The norm alone would miss a few wrong entries among many.
Verdict judge_samples(const Expression& expression, const SampledOutput& reference, const View& view,
                      std::span<const float> buffer, Element element);

std::vector<double> reference_matvec(const MatvecCall& shape, std::span<const float> a,
                                     std::span<const float> x);

}  // namespace shardline::gpu
