#include "spec/model.h"

#include <algorithm>

#include "base/format.h"
#include "spec/layer_checks.h"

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
  if (moe.groups_per_token > moe.groups) {
    refuse("model.moe: groups_per_token={} is more than groups={}", moe.groups_per_token, moe.groups);
  }
  if (moe.dense_layers > layers) {
    refuse("model.moe: dense_layers={} is more than the model's {} layers", moe.dense_layers, layers);
  }
  if (moe.shared_experts == 0 && (moe.shared_ffn != 0 || moe.shared_gate)) {
    refuse("model.moe: shared_ffn and shared_gate describe shared experts: set shared_experts");
  }
  if (moe.shared_experts > 0 && moe.shared_ffn == 0) moe.shared_ffn = moe.expert_ffn;
  sort_layer_list(moe.dense_at, "moe.dense_at", layers);
}

bool has_experts(const Moe& moe, Count layer) {
  return layer >= moe.dense_layers && divides(moe.every, layer + 1) &&
         !std::binary_search(moe.dense_at.begin(), moe.dense_at.end(), layer);
}

bool has_window(const SlidingWindow& window, Count layer) {
  return (window.every == 0 || !divides(window.every, layer + 1)) &&
         !std::binary_search(window.full_at.begin(), window.full_at.end(), layer);
}

void check_pattern(const Model& model) {
  Count length = 0;
  for (const LayerRun& run : model.pattern) length += run.count;
  if (length > model.layers) {
    refuse("model.pattern: it lists {} layers, but layers={}: shorten it, or raise layers", length,
           model.layers);
  }
  const std::optional<Moe>& moe = model.moe;
  const std::optional<SlidingWindow>& window = model.sliding_window;
  if (moe && (moe->dense_layers != 0 || moe->every != 1 || !moe->dense_at.empty())) {
    refuse(
        "model.pattern: moe says too which layers have experts: set its dense_layers to 0, every to 1 "
        "and dense_at to []");
  }
  if (window && (window->every != 0 || !window->full_at.empty())) {
    refuse(
        "model.pattern: sliding_window says too which layers have a window: set its every to 0 and "
        "full_at to []");
  }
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
  if (!model.pattern.empty()) check_pattern(model);
  if (model.head != Head::logits) model.tied = false;
  check_layer_sizes(model);
  return model;
}

std::vector<LayerSpec> layers_of(const Model& model) {
  std::vector<LayerSpec> layers;
  layers.reserve(model.layers.index());
  while (!model.pattern.empty() && count_of(layers) < model.layers) {
    for (const LayerRun& run : model.pattern)
      layers.insert(layers.end(), std::min(run.count, model.layers - count_of(layers)).index(), run.layer);
  }
  for (Count layer = count_of(layers); layer < model.layers; ++layer) {
    layers.push_back(
        {model.sliding_window && has_window(*model.sliding_window, layer) ? Mixer::window : Mixer::attention,
         model.moe && has_experts(*model.moe, layer) ? FeedForward::experts : FeedForward::mlp});
  }
  return layers;
}

void set_layers(Model& model, const std::vector<LayerSpec>& layers) {
  auto period = layers.begin() + 1;
  while (!std::equal(period, layers.end(), layers.begin())) ++period;
  model.layers = count_of(layers);
  model.pattern.clear();
  for (auto layer = layers.begin(); layer != period; ++layer) {
    if (model.pattern.empty() || model.pattern.back().layer != *layer) model.pattern.push_back({*layer, 0});
    ++model.pattern.back().count;
  }
  if (model.moe) {
    model.moe->dense_layers = 0;
    model.moe->every = 1;
    model.moe->dense_at.clear();
  }
  if (model.sliding_window) {
    model.sliding_window->every = 0;
    model.sliding_window->full_at.clear();
  }
  const LayerSpec mtp = model.mtp_layer.value_or(layers.front());
  const auto keep_for = [&](auto& sizes, EnumSet<Mixer> users) {
    const auto uses = [&](const LayerSpec& layer) { return users.contains(layer.mixer); };
    if (!uses(mtp) && std::ranges::none_of(layers, uses)) sizes.reset();
  };
  keep_for(model.sliding_window, {Mixer::window, Mixer::compressed, Mixer::compressed_sparse});
  keep_for(model.mamba, {Mixer::mamba});
  keep_for(model.mamba2, {Mixer::mamba2});
  keep_for(model.delta, {Mixer::gated_delta, Mixer::kda});
  keep_for(model.indexer, {Mixer::sparse, Mixer::compressed_sparse});
  if (mtp.feed_forward != FeedForward::experts && count_layers(model, FeedForward::experts) == 0)
    model.moe.reset();
}

LayerSpec mtp_layer_of(const Model& model) {
  if (model.mtp_layer) return *model.mtp_layer;
  LayerSpec last = layers_of(model).back();
  last.shares = false;
  return last;
}

EnumSet<Mixer> mixers_of(const Model& model) {
  EnumSet<Mixer> mixers;
  if (model.pattern.empty()) {
    const std::optional<SlidingWindow>& window = model.sliding_window;
    if (!window) mixers.insert(Mixer::attention);
    for (Count layer = 0; window && layer < model.layers; ++layer)
      mixers.insert(has_window(*window, layer) ? Mixer::window : Mixer::attention);
  }
  for (const LayerRun& run : model.pattern) mixers.insert(run.layer.mixer);
  if (model.mtp_layers > 0 && model.mtp_layer) mixers.insert(model.mtp_layer->mixer);
  return mixers;
}

std::vector<bool> possible_cuts(const Model& model) {
  const std::vector<LayerSpec> layers = layers_of(model);
  std::vector<bool> cuts(layers.size());
  EnumSet<Mixer> awaited;  // some layer from here on shares with one further up
  for (std::size_t index = layers.size(); index-- > 0;) {
    if (layers[index].shares) {
      awaited.insert(layers[index].mixer);
    } else {
      awaited.erase(layers[index].mixer);
    }
    cuts[index] = awaited.empty();
  }
  return cuts;
}

HeadSizes head_sizes(const Model& model, Mixer mixer) {
  HeadSizes sizes{model.kv_heads, model.head_dim, model.v_dim};
  if (const std::optional<SlidingWindow>& window = model.sliding_window; window && mixer == Mixer::window) {
    if (window->kv_heads > 0) sizes.kv_heads = window->kv_heads;
    if (window->head_dim > 0) sizes.qk_dim = window->head_dim;
  }
  if (sizes.v_dim == 0) sizes.v_dim = sizes.qk_dim;
  return sizes;
}

Count count_layers(const Model& model, Mixer mixer) {
  return std::ranges::count(layers_of(model), mixer, &LayerSpec::mixer);
}

Count count_attention_layers(const Model& model) {
  return std::ranges::count_if(layers_of(model), [](LayerSpec layer) { return attends(layer.mixer); });
}

Count count_layers(const Model& model, FeedForward feed_forward) {
  return std::ranges::count(layers_of(model), feed_forward, &LayerSpec::feed_forward);
}

}  // namespace shardline
