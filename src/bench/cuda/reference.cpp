#include "bench/cuda/reference.h"

#include <algorithm>
#include <cmath>

#include "bench/harness.h"

namespace shardline::gpu {
namespace {

using Indices = std::vector<std::vector<std::int64_t>>;

/// The offsets of a grid's points, row-major over `labels`.
std::vector<std::size_t> grid_offsets(const Indices& indices, const LabelList& labels,
                                      const std::vector<std::int64_t>& strides) {
  std::vector<std::size_t> offsets{0};
  for (const Label label : labels) {
    std::vector<std::size_t> finer;
    for (const std::size_t offset : offsets) {
      for (const std::int64_t index : indices[label]) {
        finer.push_back(offset + static_cast<std::size_t>(index * strides[label]));
      }
    }
    offsets = std::move(finer);
  }
  return offsets;
}

/// `grid.sizes[label]` indices for each label, spread evenly over `whole`'s.
Indices spread_indices(const Expression& grid, const Expression& whole) {
  Indices indices(grid.sizes.size());
  for (std::size_t label = 0; label < indices.size(); ++label) {
    const std::int64_t count = grid.sizes[label].value();
    for (std::int64_t i = 0; i < count; ++i) {
      indices[label].push_back(i * (whole.sizes[label].value() - 1) / std::max<std::int64_t>(count - 1, 1));
    }
  }
  return indices;
}

struct Entry {
  double value = 0;
  double term_squares = 0;  ///< 0 in an operand, which every type holds exactly
  double inherited_squares = 0;

  /// What it hands on to the next step, its own rounding included.
  [[nodiscard]] double error_squares() const {
    return inherited_squares + (term_squares > 0 ? value * value : 0);
  }
};

struct Tensor {
  LabelList layout;
  std::vector<Entry> entries;
};

Tensor multiply(const Expression& grid, const Tensor& left, const Tensor& right, const LabelList& summed,
                const LabelList& kept) {
  const Indices all = spread_indices(grid, grid);
  const auto offsets = [&](const Tensor& tensor, const LabelList& labels) {
    return grid_offsets(all, labels, dense_strides(grid, tensor.layout));
  };
  const std::array starts{offsets(left, kept), offsets(right, kept)};
  const std::array terms{offsets(left, summed), offsets(right, summed)};
  Tensor result{kept};
  for (std::size_t i = 0; i < starts[0].size(); ++i) {
    Entry sum;
    for (std::size_t k = 0; k < terms[0].size(); ++k) {
      const Entry& x = left.entries[starts[0][i] + terms[0][k]];
      const Entry& y = right.entries[starts[1][i] + terms[1][k]];
      const double term = x.value * y.value;
      sum.value += term;
      sum.term_squares += term * term;
      sum.inherited_squares += x.error_squares() * y.value * y.value + y.error_squares() * x.value * x.value;
    }
    result.entries.push_back(sum);
  }
  return result;
}

/// As on the GPU, a label that only one operand has is summed first, into an intermediate of its own.
Tensor run_step(const Expression& grid, const Contraction& pair, const Tensor& left, const Tensor& right) {
  const Tensor one{{}, {{1}}};
  const auto& [batch, m, n, k, left_summed, right_summed] = pair.groups;
  if (!pair.binary) return multiply(grid, left, one, left_summed, pair.result);
  const auto sum_alone = [&](const Tensor& tensor, const LabelList& summed, const LabelList& kept) {
    return summed.empty() ? tensor : multiply(grid, tensor, one, summed, kept);
  };
  return multiply(grid, sum_alone(left, left_summed, concatenated({batch, m, k})),
                  sum_alone(right, right_summed, concatenated({batch, n, k})), k, pair.result);
}

}  // namespace

SampledOutput sample_einsum(const Expression& expression, const EinsumPlan& plan,
                            const std::vector<std::vector<float>>& operands, double most) {
  // An output label is never summed, so slicing it in every operand slices the output.
  Expression grid = expression;
  while (grid.elements(grid.output) > most) {
    Count& longest =
        grid.sizes[*std::max_element(grid.output.begin(), grid.output.end(),
                                     [&](Label x, Label y) { return grid.sizes[x] < grid.sizes[y]; })];
    longest = ceil_div(longest, 2);
  }
  const Indices sampled = spread_indices(grid, expression);
  std::vector<Tensor> tensors;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const LabelList& labels = expression.operands[i];
    Tensor& tensor = tensors.emplace_back(Tensor{distinct(labels)});
    for (const std::size_t offset : grid_offsets(sampled, tensor.layout, dense_strides(expression, labels)))
      tensor.entries.push_back({operands[i][offset]});
  }
  for (const EinsumStep& step : plan.steps)
    tensors.push_back(
        run_step(grid, step.contraction, tensors[step.inputs.front()], tensors[step.inputs.back()]));

  SampledOutput output{sampled};
  for (const Entry& entry : tensors.back().entries) {
    output.values.push_back(entry.value);
    output.term_sizes.push_back(std::sqrt(entry.term_squares));
    output.inherited.push_back(std::sqrt(entry.inherited_squares));
  }
  return output;
}

double sampled_error(const Expression& expression, const SampledOutput& reference, const View& view,
                     std::span<const float> buffer) {
  if (!std::all_of(buffer.begin(), buffer.end(), [](float value) { return std::isfinite(value); })) {
    return HUGE_VAL;
  }
  std::vector<float> samples;
  for (const std::size_t offset : grid_offsets(reference.indices, expression.output, view.strides)) {
    samples.push_back(buffer[offset]);
  }
  return relative_error(samples, reference.values);
}

Verdict judge_samples(const Expression& expression, const SampledOutput& reference, const View& view,
                      std::span<const float> buffer, Element element) {
  const double rounding = element == Element::bf16 ? 0x1p-8 : 0x1p-24;
  constexpr double kSumming = 1e-4;  // what adding in fp32, in any order, may lose of the terms' size
  constexpr double kDeviations = 4;  // of the largest roundings, and so about 9 of the usual ones
  Verdict verdict{sampled_error(expression, reference, view, buffer)};
  verdict.right = verdict.relative_error <= (element == Element::bf16 ? 1e-2 : 1e-4);
  const std::vector<std::size_t> offsets = grid_offsets(reference.indices, expression.output, view.strides);
  for (std::size_t i = 0; i < offsets.size(); ++i) {
    const double bound = rounding * (std::abs(reference.values[i]) + kDeviations * reference.inherited[i]) +
                         kSumming * reference.term_sizes[i];
    if (std::abs(buffer[offsets[i]] - reference.values[i]) > bound) verdict.right = false;
  }
  return verdict;
}

std::vector<double> reference_matvec(const MatvecCall& shape, std::span<const float> a,
                                     std::span<const float> x) {
  std::vector<double> y(static_cast<std::size_t>(shape.rows));
  const std::size_t inner = shape.row_major ? x.size() : y.size();
  for (std::size_t outer = 0; outer * inner < a.size(); ++outer) {
    for (std::size_t i = 0; i < inner; ++i) {
      const double value = a[outer * inner + i];
      y[shape.row_major ? outer : i] += value * x[shape.row_major ? i : outer];
    }
  }
  return y;
}

}  // namespace shardline::gpu
