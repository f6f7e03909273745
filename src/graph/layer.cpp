#include "graph/layer.h"

#include <stdexcept>

#include "graph/attention.h"
#include "graph/elementwise.h"
#include "graph/exchange.h"
#include "graph/experts.h"
#include "graph/mlp.h"

namespace shardline {
namespace {

/// This TP rank's share of the mixer's result.
TensorId mix_tokens(Builder& b, TensorId x, Mixer mixer) {
  switch (mixer) {
    case Mixer::attention: return attention(b, x, false);
    case Mixer::window: return attention(b, x, true);
    case Mixer::none: break;
  }
  throw std::logic_error("the layer has no mixer");
}

/// The whole result, summed over TP.
TensorId feed_forward(Builder& b, TensorId x, FeedForward kind) {
  const Model& model = b.model();
  switch (kind) {
    case FeedForward::mlp:
      return b.module(Module::mlp, [&] { return reduce_over_tp(b, mlp(b, x, model.ffn)); });
    case FeedForward::experts:
      if (model.moe) return b.module(Module::moe, [&] { return mixture_of_experts(b, x, *model.moe); });
      break;
    case FeedForward::none: break;
  }
  throw std::logic_error("the layer has no feed-forward part");
}

/// `body` with its norms and the residual connection round it.
template <class Body>
TensorId sublayer(Builder& b, TensorId x, const Body& body) {
  const BlockStyle style = b.model().block;
  const bool norm_before = style != BlockStyle::post_norm && style != BlockStyle::output_norm;
  const bool norm_after = style == BlockStyle::output_norm || style == BlockStyle::sandwich_norm;
  TensorId branch = body(norm_before ? hidden_norm(b, "input_norm", x) : x);
  if (norm_after) branch = hidden_norm(b, "output_norm", branch);
  const TensorId sum = add_residual(b, x, branch);
  if (style != BlockStyle::post_norm) return sum;
  return norm(b, sum, {.name = "post_norm", .width = b.model().hidden, .summed_over_tp = b.plan().sp});
}

/// The two branches' shares are added before the reduction, which saves one.
TensorId parallel_layer(Builder& b, TensorId x, LayerSpec layer) {
  const TensorId first = hidden_norm(b, "input_norm", x);
  const TensorId second = b.model().block == BlockStyle::parallel ? hidden_norm(b, "input_norm", x) : first;
  const TensorId mixed = mix_tokens(b, first, layer.mixer);
  if (layer.feed_forward != FeedForward::mlp) {
    const TensorId reduced = reduce_over_tp(b, mixed);
    return add_residual(b, x, add(b, "add_branches", reduced, feed_forward(b, second, layer.feed_forward)));
  }
  const TensorId fed = b.module(Module::mlp, [&] { return mlp(b, second, b.model().ffn); });
  return add_residual(b, x, reduce_over_tp(b, add(b, "add_branches", mixed, fed)));
}

}  // namespace

TensorId transformer_layer(Builder& b, TensorId x, LayerSpec layer, bool recomputed) {
  const BlockStyle style = b.model().block;
  const bool side_by_side = style == BlockStyle::parallel || style == BlockStyle::parallel_shared_norm;
  const bool mixes = layer.mixer != Mixer::none;
  const bool feeds = layer.feed_forward != FeedForward::none;
  return b.layer(recomputed, [&] {
    if (side_by_side && mixes && feeds) return parallel_layer(b, x, layer);
    TensorId y = x;
    if (mixes)
      y = sublayer(b, y, [&](TensorId in) { return reduce_over_tp(b, mix_tokens(b, in, layer.mixer)); });
    if (feeds) y = sublayer(b, y, [&](TensorId in) { return feed_forward(b, in, layer.feed_forward); });
    return y;
  });
}

}  // namespace shardline
