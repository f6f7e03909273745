#include "input/huggingface/huggingface.h"

#include <algorithm>

#include "input/huggingface/types.h"
#include "spec/keys.h"
#include "syntax/object.h"
#include "syntax/scalars.h"

namespace shardline {
namespace {

constexpr auto kHybridTypes =
    name_list("jamba", "nemotron_h", "qwen3_next", "mamba", "mamba2", "falcon_mamba", "falcon_h1", "bamba",
              "zamba", "zamba2", "granitemoehybrid", "recurrent_gemma", "rwkv", "minimax");
constexpr auto kMultimodalTypes = name_list("gemma3", "llama4");

template <class Range, class Item>
bool holds(const Range& range, const Item& item) {
  return std::find(range.begin(), range.end(), item) != range.end();
}

const HfType& find_type(const Field& field, const std::string& name) {
  std::vector<std::string_view> known;
  for (const HfType& type : hf_types()) {
    if (type.name == name) return type;
    known.push_back(type.name);
  }
  if (holds(kHybridTypes, name)) {
    field.refuse(
        "{} has state-space or linear-attention layers, which are not modelled; the native format "
        "(docs/input.md) can describe an attention-only stand-in",
        field.shown());
  }
  field.refuse(
      "{} is not a known type: describe the model in the native format (docs/input.md), starting from "
      "`shardline model PRESET --native`. Known types: {}",
      field.shown(), join(known));
}

/// One entry per layer, from a list that must have as many.
std::vector<Value> per_layer(const Field& list, Count layers) {
  std::vector<Value> items = read_list(list);
  if (count_of(items) != layers) list.refuse("it has {} entries for {} layers", items.size(), layers);
  return items;
}

std::vector<bool> listed_windows(const HfConfig& config, Count layers) {
  std::vector<bool> windowed;
  if (const std::optional<Field> types = config.find("layer_types")) {
    constexpr auto names = name_list("full_attention", "sliding_attention", "chunked_attention");
    for (const Value& item : per_layer(*types, layers))
      windowed.push_back(read_choice(types->member(item), names) > 0);
  } else if (const auto rotary = config.find("no_rope_layers"); rotary && !rotary->value.items.empty()) {
    for (const Value& item : per_layer(*rotary, layers)) windowed.push_back(read_bool(rotary->member(item)));
  }
  return windowed;
}

bool ruled_window(const HfConfig& config, WindowRule rule, Count layer) {
  switch (rule) {
    case WindowRule::periodic: return !divides(config.count("sliding_window_pattern", kMaxLayers), layer + 1);
    case WindowRule::second_full: return divides(2, layer);
    case WindowRule::from_limit: return layer >= config.count_or_zero("max_window_layers", kMaxLayers);
    case WindowRule::odd_below_limit:
      return divides(2, layer) && layer < config.count_or_zero("max_window_layers", kMaxLayers);
    case WindowRule::rope_chunks:
      return !divides(config.count("no_rope_layer_interval", kMaxLayers), layer + 1);
    case WindowRule::all: break;
  }
  return true;
}

std::optional<SlidingWindow> read_window(const HfConfig& config, WindowRule rule, Count layers) {
  const bool chunked = rule == WindowRule::rope_chunks;
  SlidingWindow window{
      .size = config.count_or_zero(chunked ? "attention_chunk_size" : "sliding_window", kMaxSeq),
      .chunked = chunked};
  if (window.size == 0 || (config.find("use_sliding_window") && !config.flag("use_sliding_window")))
    return {};
  const std::vector<bool> listed = listed_windows(config, layers);
  for (Count layer = 0; layer < layers; ++layer) {
    if (!(listed.empty() ? ruled_window(config, rule, layer) : listed[layer.index()]))
      window.full_at.push_back(layer);
  }
  if (count_of(window.full_at) == layers) return {};
  // A regular pattern is written as its period.
  const Count period = window.full_at.empty() ? 1 : window.full_at.front() + 1;
  if (count_of(window.full_at) == floor_div(layers, period) &&
      std::all_of(window.full_at.begin(), window.full_at.end(),
                  [&](Count layer) { return divides(period, layer + 1); })) {
    window.every = period;
    window.full_at.clear();
  }
  return window;
}

std::optional<Moe> read_experts(const HfConfig& config, const Model& model) {
  Moe moe{.experts = config.count_or_zero("num_experts", kMaxExperts)};
  if (moe.experts == 0) return {};
  moe.top_k = config.count("num_experts_per_tok", kMaxExperts);
  moe.expert_ffn = config.count(
      config.find("moe_intermediate_size") ? "moe_intermediate_size" : "intermediate_size", kMaxWidth);
  const Count groups = config.count_or_zero("n_group", kMaxExperts);
  if (const Count picked = config.count_or_zero("topk_group", kMaxExperts); picked > 0 && picked < groups) {
    moe.groups = groups;
    moe.groups_per_token = picked;
  }
  moe.shared_experts = config.count_or_zero("n_shared_experts", kMaxHeads);
  moe.dense_layers = std::min(model.layers, config.count_or_zero("first_k_dense_replace", kMaxLayers));
  const bool listed = config.find("moe_layers").has_value();
  if (!listed && config.find("decoder_sparse_step"))
    moe.every = config.count("decoder_sparse_step", kMaxLayers);
  const std::vector<Count> sparse = config.layer_list("moe_layers");
  const std::vector<Count> dense = config.layer_list("mlp_only_layers");
  for (Count layer = 0; layer < model.layers; ++layer) {
    if (holds(dense, layer) || (listed && !holds(sparse, layer))) moe.dense_at.push_back(layer);
  }
  return moe;
}

std::optional<Mla> read_latents(const HfConfig& config) {
  if (!config.find("v_head_dim")) return {};
  return Mla{config.count_or_zero("q_lora_rank", kMaxWidth), config.count("kv_lora_rank", kMaxWidth),
             config.count("qk_rope_head_dim", kMaxHeads), config.count("qk_nope_head_dim", kMaxHeads),
             config.count("v_head_dim", kMaxHeads)};
}

/// In a `Model` 0 asks for the default, so a 0 that was written must not get there.
Count size_or_default(const HfConfig& config, std::string_view key, double most) {
  return config.find(key) ? config.count(key, most) : 0;
}

Model read_type(const Field& field, const HfType& type) {
  const HfConfig config(field, fmt::format("{} {}", type.keys, type.more_keys));
  for (const std::string_view key : {"add_cross_attention", "use_bidirectional_attention"}) {
    if (config.flag(key)) field.refuse("{} is not modelled: only causal self-attention is", key);
  }
  Model model = type.traits;
  model.name = type.name;
  model.layers = config.count("num_hidden_layers", kMaxLayers);
  model.hidden = config.count("hidden_size", kMaxWidth);
  model.heads = config.count("num_attention_heads", kMaxHeads);
  model.vocab = config.count("vocab_size", kMaxWidth);
  model.kv_heads = size_or_default(config, "num_key_value_heads", kMaxHeads);
  model.ffn = size_or_default(config, "intermediate_size", kMaxWidth);
  model.tied = config.flag("tie_word_embeddings");
  model.mla = read_latents(config);
  model.head_dim = config.count_or_zero("head_dim", kMaxHeads);
  // transformers rounds down where the heads do not divide the width.
  if (model.head_dim == 0 && !model.mla && !divides(model.heads, model.hidden)) {
    model.head_dim = floor_div(model.hidden, model.heads);
    if (model.head_dim.real() > kMaxHeads)
      field.refuse("each head is {} wide, which passes the limit of {}", model.head_dim, kMaxHeads);
  }
  for (const BiasSite site : all_of_enum<BiasSite>()) {
    if (type.attention_bias.contains(site) && config.flag("attention_bias")) model.biases.insert(site);
  }
  if (config.flag("mlp_bias")) model.biases.insert(BiasSite::mlp);
  model.moe = read_experts(config, model);
  model.sliding_window = read_window(config, type.windows, model.layers);
  model.mtp_layers = config.count_or_zero("num_nextn_predict_layers", kMaxMtpLayers);
  if (type.finish != nullptr) type.finish(config, model);
  return model;
}

}  // namespace

Model read_huggingface(const Field& config) {
  const std::optional<Field> type = peek(config, "model_type");
  if (!type) config.refuse("\"model_type\" is missing");
  const std::string name = canonical_key(read_string(*type));
  if (!holds(kMultimodalTypes, name)) return read_type(config, find_type(*type, name));
  const std::optional<Field> text = peek(config, "text_config");
  if (!text || text->value.kind != Value::Kind::object)
    config.refuse("a {} config needs its \"text_config\" object", name);
  return read_type(*text, find_type(*type, name + "_text"));
}

}  // namespace shardline
