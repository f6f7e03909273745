#include "graph/update.h"

namespace shardline {
namespace {

constexpr EnumMap<Optimizer, int> kMoments{{2, 1, 1}};

}  // namespace

Count moment_bytes(const Plan& plan, Count parameters) {
  return kMoments[plan.optimizer] * bytes_of(plan.optimizer_dtype, parameters);
}

BlockGraph build_update(const Layout& layout, Count parameters) {
  const Count master = bytes_of(DType::fp32, parameters);
  // The gradient is read for its norm, read and written to clip it, read for the update, and zeroed. The
  // moments and the master weights are read and written, and those are read again to write the working
  // weights.
  const Count bytes = 5 * bytes_of(layout.grad_dtype, parameters) +
                      2 * (moment_bytes(layout.plan, parameters) + master) + master +
                      bytes_of(layout.value_dtype, parameters);
  BlockGraph update{.first_backward = 1};
  Op& op = update.ops.emplace_back(Op{.name = "optimizer",
                                      .work = Streaming{},
                                      .flops = (4 + 5 * kMoments[layout.plan.optimizer]) * parameters.real(),
                                      .bytes = bytes,
                                      .pass = Pass::update});
  if (layout.grad_dtype != DType::fp32) {
    update.tensors.push_back({"fp32_gradients", parameters, DType::fp32, false});
    op.outputs = {0};
  }
  return update;
}

}  // namespace shardline
