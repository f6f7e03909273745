#include "launch/model_gaps.h"

#include <algorithm>

namespace shardline {

ModelGaps::ModelGaps(const Model& model) {
  const Count usual_mixers = count_layers(model, Mixer::attention) + count_layers(model, Mixer::window);
  const Count usual_mlps = count_layers(model, FeedForward::mlp) + count_layers(model, FeedForward::experts);
  add_if(usual_mixers < model.layers || usual_mlps < model.layers, "model.pattern");
  add_if(model.block != BlockStyle::pre_norm, "model.block");
  add_if(model.embedding_dim != model.hidden, "model.embedding_dim");
  add_if(model.embedding_norm, "model.embedding_norm");
  add_if(!model.final_norm, "model.final_norm");
  add_if(model.mla && model.head_dim != model.mla->nope_dim + model.mla->rope_dim, "model.head_dim");
  add_if(model.sliding_window && model.sliding_window->chunked, "model.sliding_window.chunked");
}

bool has_just_biases(const Model& model, EnumSet<BiasSite> sites) {
  const bool has_mlp =
      (model.moe && model.moe->shared_experts > 0) || count_layers(model, FeedForward::mlp) > 0;
  const EnumMap<BiasSite, bool> exists{{true, true, has_mlp, model.moe.has_value(), model.moe.has_value()}};
  return std::ranges::all_of(all_of_enum<BiasSite>(), [&](BiasSite site) {
    return !exists[site] || model.biases.contains(site) == sites.contains(site);
  });
}

}  // namespace shardline
