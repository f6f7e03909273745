#include "graph/layer.h"

#include "graph/attention.h"
#include "graph/elementwise.h"
#include "graph/exchange.h"
#include "graph/experts.h"
#include "graph/mlp.h"

namespace shardline {
namespace {

TensorId feed_forward(Builder& b, TensorId x, bool experts) {
  const Model& model = b.model();
  if (experts && model.moe)
    return b.module(Module::moe, [&] { return mixture_of_experts(b, x, *model.moe); });
  return b.module(Module::mlp, [&] { return reduce_over_tp(b, mlp(b, x, model.ffn)); });
}

template <class Body>
TensorId sublayer(Builder& b, TensorId x, const Body& body) {
  const BlockStyle style = b.model().block;
  const bool norm_before = style == BlockStyle::pre_norm || style == BlockStyle::sandwich_norm;
  const bool norm_after = style == BlockStyle::output_norm || style == BlockStyle::sandwich_norm;
  TensorId branch = body(norm_before ? hidden_norm(b, "input_norm", x) : x);
  if (norm_after) branch = hidden_norm(b, "output_norm", branch);
  const TensorId sum = add_residual(b, x, branch);
  if (style != BlockStyle::post_norm) return sum;
  return norm(b, sum, {.name = "post_norm", .width = b.model().hidden, .summed_over_tp = b.plan().sp});
}

/// The two branches' shares are added before the reduction, which saves one.
TensorId parallel_layer(Builder& b, TensorId x, LayerTraits traits) {
  const TensorId first = hidden_norm(b, "input_norm", x);
  const TensorId second = b.model().block == BlockStyle::parallel ? hidden_norm(b, "input_norm", x) : first;
  const TensorId attended = attention(b, first, traits.window);
  if (traits.experts) {
    const TensorId reduced = reduce_over_tp(b, attended);
    return add_residual(b, x, add(b, "add_branches", reduced, feed_forward(b, second, true)));
  }
  const TensorId fed = b.module(Module::mlp, [&] { return mlp(b, second, b.model().ffn); });
  return add_residual(b, x, reduce_over_tp(b, add(b, "add_branches", attended, fed)));
}

}  // namespace

TensorId transformer_layer(Builder& b, TensorId x, LayerTraits traits) {
  return b.layer(traits.recomputed, [&] {
    const BlockStyle style = b.model().block;
    if (style == BlockStyle::parallel || style == BlockStyle::parallel_shared_norm) {
      return parallel_layer(b, x, traits);
    }
    const TensorId attended =
        sublayer(b, x, [&](TensorId in) { return reduce_over_tp(b, attention(b, in, traits.window)); });
    return sublayer(b, attended, [&](TensorId in) { return feed_forward(b, in, traits.experts); });
  });
}

}  // namespace shardline
