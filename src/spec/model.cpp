#include "spec/model.h"

#include <algorithm>

#include "base/format.h"

namespace shardline {
namespace {

void sort_layer_list(std::vector<Count>& list, std::string_view key, Count layers) {
  std::sort(list.begin(), list.end());
  if (!list.empty() && list.back() >= layers) {
    refuse("model.{}: there is no layer {}; the {} layers are counted from 0", key, list.back(), layers);
  }
}

void complete_attention(Model& model) {
  if (model.kv_heads == 0) model.kv_heads = model.heads;
  if (!divides(model.kv_heads, model.heads)) {
    refuse("model.kv_heads: {} heads do not divide into kv_heads={} groups", model.heads, model.kv_heads);
  }
  if (model.mla) {
    if (model.kv_heads != model.heads || model.qk_norm != QkNorm::none) {
      refuse("model.mla: latent attention takes neither fewer kv_heads than heads nor qk_norm: remove them");
    }
    if (model.head_dim == 0) model.head_dim = model.mla->nope_dim + model.mla->rope_dim;
  } else if (model.head_dim == 0) {
    if (!divides(model.heads, model.hidden)) {
      refuse("model.heads: hidden={} does not divide over heads={}: give head_dim", model.hidden,
             model.heads);
    }
    model.head_dim = exact_div(model.hidden, model.heads);
  }
  if (model.sliding_window) {
    sort_layer_list(model.sliding_window->full_at, "sliding_window.full_at", model.layers);
  }
}

void complete_experts(Moe& moe, Count layers) {
  if (moe.top_k > moe.experts) refuse("model.moe: top_k={} is more than experts={}", moe.top_k, moe.experts);
  if (moe.dense_layers > layers) {
    refuse("model.moe: dense_layers={} is more than the model's {} layers", moe.dense_layers, layers);
  }
  if (moe.shared_experts == 0 && (moe.shared_ffn != 0 || moe.shared_gate)) {
    refuse("model.moe: shared_ffn and shared_gate describe shared experts: set shared_experts");
  }
  if (moe.shared_experts > 0 && moe.shared_ffn == 0) moe.shared_ffn = moe.expert_ffn;
  sort_layer_list(moe.dense_at, "moe.dense_at", layers);
}

}  // namespace

Model completed(Model model) {
  complete_attention(model);
  if (model.ffn == 0) model.ffn = 4 * model.hidden;
  if (model.embedding_dim == 0) model.embedding_dim = model.hidden;
  if ((model.positions == Positions::learned) != (model.learned_positions > 0)) {
    refuse(R"(model.positions: "learned" and learned_positions (the rows of its table) go together)");
  }
  if (model.moe) {
    complete_experts(*model.moe, model.layers);
  } else if (model.biases.contains(BiasSite::router) || model.biases.contains(BiasSite::experts)) {
    refuse("model.biases: router and experts need a model with moe");
  }
  return model;
}

bool has_experts(const Model& model, Count layer) {
  if (!model.moe) return false;
  const Moe& moe = *model.moe;
  return layer >= moe.dense_layers && divides(moe.every, layer + 1) &&
         !std::binary_search(moe.dense_at.begin(), moe.dense_at.end(), layer);
}

bool has_window(const Model& model, Count layer) {
  if (!model.sliding_window) return false;
  const SlidingWindow& window = *model.sliding_window;
  return (window.every == 0 || !divides(window.every, layer + 1)) &&
         !std::binary_search(window.full_at.begin(), window.full_at.end(), layer);
}

}  // namespace shardline
