#include "bench/gpu_plan.h"

#include <algorithm>

#include "base/format.h"

namespace shardline::gpu {
namespace {

/// One loop, with its strides in the two inputs and the result.
struct Loop {
  std::int64_t size = 1;
  std::int64_t a = 0;
  std::int64_t b = 0;
  std::int64_t c = 0;
};
using Loops = std::vector<Loop>;

Loop only(const Loops& loops) { return loops.empty() ? Loop{} : loops.front(); }

LabelGroup group_of(const Loops& loops) {
  LabelGroup group{static_cast<int>(loops.size())};
  for (std::size_t i = 0; i < loops.size(); ++i) {
    group.size.at(i) = loops[i].size;
    group.a_stride.at(i) = loops[i].a;
    group.b_stride.at(i) = loops[i].b;
    group.c_stride.at(i) = loops[i].c;
  }
  return group;
}

/// The matvec kernel takes only a dense matrix and dense vectors.
std::optional<MatvecCall> as_matvec(const Loops& m, const Loops& k) {
  if (m.size() > 1 || k.size() != 1 || k.front().b != 1) return std::nullopt;
  const Loop rows = m.empty() ? Loop{1, k.front().size, 0, 1} : m.front();
  const Loop columns = k.front();
  const bool row_major = columns.a == 1 && rows.a == columns.size;
  const bool column_major = rows.a == 1 && columns.a == rows.size;
  if (rows.c != 1 || !(row_major || column_major)) return std::nullopt;
  return MatvecCall{rows.size, columns.size, row_major};
}

class PlanLowerer {
 public:
  PlanLowerer(const Expression& expression, Element element) : expression_(expression), element_(element) {
    for (const LabelList& operand : expression.operands) tensors_.push_back(allocate(operand, element));
    one_ = allocate({}, element);
  }

  void add(const EinsumStep& step, PlanLowering lowering) {
    const bool native = lowering == PlanLowering::native;
    const Contraction pair = native ? step.contraction : as_pytorch_runs(expression_, step.contraction);
    const auto& [batch, m, n, k, left_summed, right_summed] = pair.groups;
    if (!pair.binary) {
      tensors_.push_back(sum(tensors_[step.inputs.front()], left_summed, pair.result));
      return;
    }
    const View a = narrowed(sum(tensors_[step.inputs.front()], left_summed, concatenated({batch, m, k})));
    const View b = narrowed(sum(tensors_[step.inputs.back()], right_summed, concatenated({batch, k, n})));
    const LabelGroups groups{batch, m, n, k};
    if (native || count(k) == 1) {
      tensors_.push_back(contract(a, b, groups, pair.result));
    } else if (pair.result == concatenated({batch, m, n})) {
      tensors_.push_back(gemm(a, b, groups));
    } else {
      tensors_.push_back(gemm(b, a, {batch, n, m, k}));
    }
  }

  GpuPlan finish() {
    plan_.result = tensors_.back();
    return std::move(plan_);
  }

 private:
  [[nodiscard]] std::int64_t count(const LabelList& labels) const {
    Count product = 1;
    for (const Label label : labels) product *= expression_.sizes[label];
    return product.value();
  }

  View allocate(const LabelList& layout, Element element) {
    plan_.buffers.push_back({count(layout), element});
    return {plan_.buffers.size() - 1, dense_strides(expression_, layout)};
  }

  /// Labels of size 1 drop out, and neighbours merge where all three tensors allow it.
  [[nodiscard]] Loops loops(const LabelList& labels, const View& a, const View& b, const View& c) const {
    Loops merged;
    for (const Label label : labels) {
      Loop next{expression_.sizes[label].value(), a.strides[label], b.strides[label], c.strides[label]};
      if (next.size == 1) continue;
      if (!merged.empty() && merged.back().a == next.a * next.size && merged.back().b == next.b * next.size &&
          merged.back().c == next.c * next.size) {
        next.size *= merged.back().size;
        merged.pop_back();
      }
      merged.push_back(next);
    }
    return merged;
  }
  [[nodiscard]] Loops loops(const LabelList& labels, const View& a) const { return loops(labels, a, a, a); }

  /// Launches `call` into a new buffer.
  View launch(decltype(Launch::call) call, const View& a, const View& b, const LabelList& layout) {
    const bool wide = std::holds_alternative<ReduceCall>(call) || std::holds_alternative<MatvecCall>(call);
    View c = allocate(layout, wide ? Element::fp32 : element_);
    plan_.launches.push_back({std::move(call), a.buffer, b.buffer, c.buffer});
    return c;
  }

  View narrowed(View a) {
    const BufferShape held = plan_.buffers[a.buffer];
    if (held.element == element_) return a;
    plan_.buffers.push_back({held.elements, element_});
    plan_.launches.push_back({NarrowCall{held.elements}, a.buffer, a.buffer, plan_.buffers.size() - 1});
    return {plan_.buffers.size() - 1, std::move(a.strides)};
  }

  View permuted(const View& a, const LabelList& layout) {
    PermuteCall call;
    for (const Loop& loop : loops(layout, a)) {
      call.sizes.push_back(loop.size);
      call.strides.push_back(loop.a);
    }
    return launch(std::move(call), a, a, layout);
  }

  View sum(const View& tensor, LabelList summed, const LabelList& kept) {
    if (count(summed) == 1) return tensor;
    const View a = narrowed(tensor);
    std::sort(summed.begin(), summed.end(), [&](Label x, Label y) { return a.strides[x] > a.strides[y]; });
    const Loops all = loops(summed, a);
    if (count(kept) == 1 && all.size() == 1 && all.front().a == 1) {
      return launch(ReduceCall{all.front().size}, a, a, kept);
    }
    return contract(a, one_, {{}, kept, {}, summed}, kept);
  }

  View contract(const View& a, const View& b, const LabelGroups& groups, const LabelList& layout) {
    const View c{0, dense_strides(expression_, layout)};
    const Loops batch = loops(groups.batch, a, b, c);
    const Loops m = loops(groups.m, a, b, c);
    const Loops n = loops(groups.n, a, b, c);
    const Loops k = loops(groups.k, a, b, c);
    if (batch.empty() && n.empty()) {
      if (const auto call = as_matvec(m, k)) return launch(*call, a, b, layout);
    } else if (batch.empty() && m.empty()) {
      return contract(b, a, {groups.batch, groups.n, groups.m, groups.k}, layout);
    }
    if (std::max({batch.size(), m.size(), n.size(), k.size()}) > LabelGroup::kMost) {
      // More loops than the kernel takes. In dense copies each group merges into one.
      const View left = permuted(a, concatenated({groups.batch, groups.m, groups.k}));
      const View right =
          b.buffer == one_.buffer ? b : permuted(b, concatenated({groups.batch, groups.k, groups.n}));
      return contract(left, right, groups, concatenated({groups.batch, groups.m, groups.n}));
    }
    const ContractCall call{{group_of(batch), group_of(m), group_of(n), group_of(k)},
                            !m.empty() && !n.empty() && !k.empty()};
    return launch(call, a, b, layout);
  }

  /// A tensor as column-major matrices, copied first if BLAS cannot read it in place.
  std::pair<View, BlasOperand> blas_operand(const View& tensor, const LabelList& batch, const LabelList& rows,
                                            const LabelList& columns) {
    const std::array groups{loops(batch, tensor), loops(rows, tensor), loops(columns, tensor)};
    if (std::all_of(groups.begin(), groups.end(), [](const Loops& group) { return group.size() <= 1; })) {
      for (const bool transposed : {false, true}) {
        const Loop inner = only(groups[transposed ? 2 : 1]);
        const Loop outer = only(groups[transposed ? 1 : 2]);
        const std::int64_t leading = outer.size == 1 ? inner.size : outer.a;
        if ((inner.size == 1 || inner.a == 1) && leading >= inner.size) {
          return {tensor, {transposed, leading, only(groups[0]).a}};
        }
      }
    }
    return blas_operand(permuted(tensor, concatenated({batch, columns, rows})), batch, rows, columns);
  }

  /// A row-major C = A B is the column-major product of B's transpose and A's.
  View gemm(const View& a, const View& b, const LabelGroups& groups) {
    const auto [first, first_form] = blas_operand(b, groups.batch, groups.n, groups.k);
    const auto [second, second_form] = blas_operand(a, groups.batch, groups.k, groups.m);
    const GemmCall call{count(groups.batch), count(groups.n), count(groups.m),
                        count(groups.k),     first_form,      second_form};
    return launch(call, first, second, concatenated({groups.batch, groups.m, groups.n}));
  }

  const Expression& expression_;
  Element element_;
  GpuPlan plan_;
  std::vector<View> tensors_;  ///< numbered as the planner numbers them
  View one_;
};

}  // namespace

std::vector<std::int64_t> dense_strides(const Expression& expression, const LabelList& layout) {
  std::vector<std::int64_t> strides(expression.sizes.size());
  Count stride = 1;
  for (std::size_t i = layout.size(); i-- > 0;) {
    if (expression.sizes[layout[i]] > 1) strides[layout[i]] += stride.value();
    stride *= expression.sizes[layout[i]];
  }
  return strides;
}

GpuPlan lower_plan(const Expression& expression, const EinsumPlan& plan, PlanLowering lowering,
                   Element element) {
  for (std::size_t label = 0; label < expression.sizes.size(); ++label) {
    if (expression.sizes[label] == 0) {
      refuse("label {} has size 0, so there is nothing to run: give it a size", expression.names[label]);
    }
  }
  PlanLowerer lowerer(expression, element);
  for (const EinsumStep& step : plan.steps) lowerer.add(step, lowering);
  return lowerer.finish();
}

}  // namespace shardline::gpu
