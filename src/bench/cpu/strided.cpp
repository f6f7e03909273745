#include "bench/cpu/strided.h"

#include <algorithm>

#include "bench/cpu/threads.h"

namespace shardline::cpu {
namespace {

/// Where element `position` of a row-major tensor over `labels` stands in a tensor with these strides.
std::size_t offset_of(const Expression& expression, std::span<const Label> labels, std::size_t position,
                      const std::vector<std::size_t>& strides) {
  std::size_t offset = 0;
  for (std::size_t i = labels.size(); i-- > 0;) {
    const std::size_t size = expression.sizes[labels[i]].index();
    offset += position % size * strides[labels[i]];
    position /= size;
  }
  return offset;
}

std::vector<std::size_t> offsets_of(const Expression& expression, const LabelList& labels,
                                    const std::vector<std::size_t>& strides) {
  std::vector<std::size_t> offsets{0};
  for (const Label label : labels) {
    std::vector<std::size_t> longer;
    for (const std::size_t outer : offsets) {
      for (std::size_t i = 0; i < expression.sizes[label].index(); ++i)
        longer.push_back(outer + i * strides[label]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

LabelList without(LabelList labels, const LabelList& dropped) {
  std::erase_if(
      labels, [&](Label label) { return std::find(dropped.begin(), dropped.end(), label) != dropped.end(); });
  return labels;
}

}  // namespace

std::vector<std::size_t> strides_of(const Expression& expression, const LabelList& layout) {
  std::vector<std::size_t> strides(expression.sizes.size());
  std::size_t stride = 1;
  for (std::size_t i = layout.size(); i-- > 0;) {
    strides[layout[i]] += stride;
    stride *= expression.sizes[layout[i]].index();
  }
  return strides;
}

void rearrange(const Expression& expression, const LabelledTensor& from, const LabelList& to,
               std::span<float> result) {
  if (result.empty()) return;
  const std::vector<std::size_t> strides = strides_of(expression, from.layout);
  const std::vector<std::size_t> terms = offsets_of(expression, without(distinct(from.layout), to), strides);
  const std::size_t length = to.empty() ? 1 : expression.sizes[to.back()].index();
  const std::size_t step = to.empty() ? 0 : strides[to.back()];
  const std::span<const Label> outer(to.data(), to.empty() ? 0 : to.size() - 1);
  in_parallel(result.size() / length, [&](const Share& rows) {
    for (std::size_t row = rows.begin; row < rows.end; ++row) {
      const float* source = from.values + offset_of(expression, outer, row, strides);
      const std::span<float> target = result.subspan(row * length, length);
      if (terms.size() == 1 && step == 1) {
        std::copy_n(source, length, target.begin());
        continue;
      }
      std::fill(target.begin(), target.end(), 0.0F);
      for (const std::size_t term : terms) {
        for (std::size_t i = 0; i < length; ++i) target[i] += source[term + i * step];
      }
    }
  });
}

double naive_element(const Expression& expression, std::span<const std::vector<float>> operands,
                     const LabelList& layout, std::size_t position) {
  LabelList all;
  for (const LabelList& operand : expression.operands) all.insert(all.end(), operand.begin(), operand.end());
  const LabelList summed = without(distinct(all), layout);
  std::vector<double> products(static_cast<std::size_t>(expression.elements(summed)), 1);
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const std::vector<std::size_t> strides = strides_of(expression, expression.operands[i]);
    const std::size_t start = offset_of(expression, layout, position, strides);
    std::size_t term = 0;
    for (const std::size_t offset : offsets_of(expression, summed, strides))
      products[term++] *= operands[i][start + offset];
  }
  double sum = 0;
  for (const double product : products) sum += product;
  return sum;
}

}  // namespace shardline::cpu
