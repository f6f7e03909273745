#include "spec/mixer_kernel.h"

namespace shardline {

MixerKernel ScanShape::kernel(bool backward) const {
  const double tokens = batch.real() * chunks().real() * chunk.real();
  const double h = heads.real();
  const double k = key_dim.real();
  const double v = value_dim.real();
  const double c = chunk.real();
  // Per token. Mamba 2 makes C B' for each group; each head applies that to x, and reads and adds to its
  // state. The delta rule makes K K' and Q K', takes K and V through the inverse of the first and the new
  // values through the second, and multiplies with its state three times.
  const bool mamba = op == MixerOp::mamba2;
  const double multiplies =
      mamba ? key_heads.real() * c * k + h * (c * v + 2 * k * v) : h * (3 * c * k + 2 * c * v + 3 * k * v);
  const double decays = op == MixerOp::kda ? h * k : h;
  const double values = 2 * (mamba ? key_heads.real() : h) * k + 2 * h * v + decays;
  const double times = backward ? 2 : 1;
  return {.op = op,
          .dtype = dtype,
          .backward = backward,
          .flops = times * 2 * tokens * multiplies,
          .bytes = times * tokens * values * format_of(dtype).bytes_per_value(),
          .items = tokens * h * k * v,
          .steps = chunks().real()};
}

MixerKernel SparseShape::kernel(bool backward) const {
  const double pairs = queries.real() * slots.real();
  const Count width = backward ? 3 * qk_dim + 2 * v_dim : qk_dim + v_dim;  // as in flash attention
  const double values = queries.real() * heads.real() * (qk_dim + v_dim).real();
  return {.op = MixerOp::sparse_attention,
          .dtype = dtype,
          .backward = backward,
          .flops = 2 * pairs * heads.real() * width.real(),
          .bytes = (backward ? 2 : 1) * values * format_of(dtype).bytes_per_value(),
          .items = pairs * qk_dim.real()};
}

MixerKernel indexer_kernel(double pairs, Count heads, Count head_dim, DType dtype) {
  return {.op = MixerOp::indexer,
          .dtype = dtype,
          .flops = 2 * pairs * heads.real() * head_dim.real(),
          .bytes = 4 * pairs,
          .items = pairs * heads.real()};
}

MixerKernel top_k_kernel(double scores, double chosen) {
  constexpr double scores_per_pick = 7;  // fitted: writing a pick costs as much as looking at so many scores
  return {.op = MixerOp::top_k,
          .dtype = DType::fp32,
          .bytes = 4 * (scores + chosen),
          .items = scores + scores_per_pick * chosen};
}

}  // namespace shardline
