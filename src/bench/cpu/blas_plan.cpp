#include "bench/cpu/blas_plan.h"

#include <cblas.h>

#include <algorithm>
#include <limits>
#include <stdexcept>

#include "bench/cpu/host.h"

namespace shardline::cpu {
namespace {

int blas_size(double elements) {
  if (elements > std::numeric_limits<int>::max()) throw std::length_error("a matrix is too large for BLAS");
  return static_cast<int>(elements);
}

/// A group that merges has the stride of its innermost label. Labels of size 1 have none.
std::size_t group_stride(const Expression& expression, const LabelList& group,
                         const std::vector<std::size_t>& strides) {
  const auto inner =
      std::find_if(group.rbegin(), group.rend(), [&](Label label) { return expression.sizes[label] != 1; });
  return inner == group.rend() ? 0 : strides[*inner];
}

}  // namespace

BlasPlan::BlasPlan(const Expression& expression, const EinsumPlan& plan,
                   std::span<const std::vector<float>> operands)
    : expression_(expression) {
  for (std::size_t i = 0; i < operands.size(); ++i)
    tensors_.push_back({operands[i].data(), expression.operands[i]});
  for (const EinsumStep& step : plan.steps) {
    if (step.contraction.binary) {
      add_product(tensors_[step.inputs.front()], tensors_[step.inputs.back()],
                  as_pytorch_runs(expression, step.contraction));
    } else {
      tensors_.push_back(add_copy(tensors_.front(), expression.output));
    }
  }
}

void BlasPlan::run() const {
  for (const auto& kernel : kernels_) kernel();
}

std::span<float> BlasPlan::allocate(const LabelList& layout) {
  // Poisoned, so that an element that no kernel writes cannot pass the check.
  return buffers_.emplace_back(on_huge_pages(static_cast<std::size_t>(expression_.elements(layout)),
                                             std::numeric_limits<float>::quiet_NaN()));
}

LabelledTensor BlasPlan::add_copy(const LabelledTensor& from, const LabelList& to) {
  const std::span<float> copy = allocate(to);
  kernels_.emplace_back(
      [&expression = expression_, from, to, copy] { rearrange(expression, from, to, copy); });
  return {copy.data(), to};
}

BlasPlan::Matrices BlasPlan::as_matrices(LabelledTensor tensor, const LabelList& batch, const LabelList& rows,
                                         const LabelList& columns) {
  const LabelList wanted = concatenated({batch, rows, columns});
  if (tensor.layout.size() != wanted.size() ||
      !is_matrix_batch(expression_, tensor.layout, batch, rows, columns)) {
    tensor = add_copy(tensor, wanted);
  }
  const std::vector<std::size_t> strides = strides_of(expression_, tensor.layout);
  const std::size_t down = group_stride(expression_, rows, strides);
  const std::size_t across = group_stride(expression_, columns, strides);
  const bool transposed = across > 1;
  const double leading = std::max({1.0, static_cast<double>(transposed ? across : down),
                                   expression_.elements(transposed ? rows : columns)});
  return {tensor.values, group_stride(expression_, batch, strides), blas_size(leading), transposed};
}

void BlasPlan::add_product(LabelledTensor left, LabelledTensor right, Contraction step) {
  LabelGroups& groups = step.groups;
  if (step.result != concatenated({groups.batch, groups.m, groups.n})) {
    std::swap(left, right);
    std::swap(groups.m, groups.n);
  }
  const Matrices a = as_matrices(std::move(left), groups.batch, groups.m, groups.k);
  const Matrices b = as_matrices(std::move(right), groups.batch, groups.k, groups.n);
  const std::span<float> c = allocate(step.result);
  tensors_.push_back({c.data(), step.result});
  const int m = blas_size(expression_.elements(groups.m));
  const int n = blas_size(expression_.elements(groups.n));
  const int k = blas_size(expression_.elements(groups.k));
  kernels_.emplace_back([=] {
    const std::size_t matrix = static_cast<std::size_t>(m) * static_cast<std::size_t>(n);
    for (std::size_t i = 0; i * matrix < c.size(); ++i) {
      cblas_sgemm(CblasRowMajor, a.transposed ? CblasTrans : CblasNoTrans,
                  b.transposed ? CblasTrans : CblasNoTrans, m, n, k, 1, a.values + i * a.batch_stride,
                  a.leading, b.values + i * b.batch_stride, b.leading, 0, &c[i * matrix], n);
    }
  });
}

}  // namespace shardline::cpu
