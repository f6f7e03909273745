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
  std::vector<std::vector<double>> tensors(operands.size());
  std::vector<LabelList> layouts;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const LabelList& labels = expression.operands[i];
    layouts.push_back(distinct(labels));
    for (const std::size_t offset : grid_offsets(sampled, layouts[i], dense_strides(expression, labels))) {
      tensors[i].push_back(operands[i][offset]);
    }
  }

  const Indices all = spread_indices(grid, grid);
  for (const EinsumStep& step : plan.steps) {
    const Contraction& pair = step.contraction;
    const LabelList summed = concatenated({pair.groups.left_summed, pair.groups.right_summed, pair.groups.k});
    const auto offsets = [&](std::size_t tensor, const LabelList& labels) {
      return grid_offsets(all, labels, dense_strides(grid, layouts[tensor]));
    };
    const std::size_t left = step.inputs.front();
    const std::size_t right = step.inputs.back();
    const std::array starts{offsets(left, pair.result), offsets(right, pair.result)};
    const std::array terms{offsets(left, summed), offsets(right, summed)};
    std::vector<double> result(starts[0].size());
    for (std::size_t i = 0; i < result.size(); ++i) {
      for (std::size_t k = 0; k < terms[0].size(); ++k) {
        const double factor = pair.binary ? tensors[right][starts[1][i] + terms[1][k]] : 1;
        result[i] += tensors[left][starts[0][i] + terms[0][k]] * factor;
      }
    }
    tensors.push_back(std::move(result));
    layouts.push_back(pair.result);
  }
  return {sampled, std::move(tensors.back())};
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
