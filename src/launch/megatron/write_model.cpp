#include "launch/megatron/write.h"

namespace shardline {
namespace {

/// Adds a pattern such as `[0]*3+[1]*58`, unless every layer is marked.
void add_layer_pattern(LaunchBuilder& out, std::string flag, const Model& model, const auto& is_marked) {
  const std::vector<LayerSpec> layers = layers_of(model);
  const auto marked = [&](Count layer) -> bool { return is_marked(layers[layer.index()]); };
  std::vector<std::string> runs;
  Count start = 0;
  for (Count end = 1; end <= model.layers; ++end) {
    if (end < model.layers && marked(end) == marked(start)) continue;
    runs.push_back(fmt::format("[{:d}]*{}", marked(start), end - start));
    start = end;
  }
  if (runs.size() > 1 || !marked(0)) out.flag(std::move(flag), join(runs, "+"));
}

void add_megatron_attention(LaunchBuilder& out, const Model& model) {
  out.flag("--num-attention-heads", model.heads);
  if (const std::optional<Mla>& mla = model.mla) {
    out.refuse_if(model.head_dim != mla->nope_dim + mla->rope_dim, "model.head_dim",
                  "with mla it is nope_dim + rope_dim");
    out.flag("--multi-latent-attention");
    if (mla->q_rank > 0) out.flag("--q-lora-rank", mla->q_rank);
    out.flag("--kv-lora-rank", mla->kv_rank);
    out.flag("--qk-pos-emb-head-dim", mla->rope_dim);
    out.flag("--qk-head-dim", mla->nope_dim);
    out.flag("--v-head-dim", mla->v_dim);
  } else {
    out.flag("--kv-channels", model.head_dim);
  }
  if (model.kv_heads != model.heads) {
    out.flag("--group-query-attention");
    out.flag("--num-query-groups", model.kv_heads);
  }
  out.refuse_if(model.qk_norm == QkNorm::full, "model.qk_norm", "its norm is over each head");
  out.flag_if(model.mla || model.qk_norm == QkNorm::head, "--qk-layernorm");
  out.flag_if(model.qk_norm == QkNorm::weightless, "--qk-l2-norm");
  if (model.attention_sinks) out.flag("--softmax-type", "learnable");
  if (const std::optional<SlidingWindow>& window = model.sliding_window) {
    out.refuse_if(window->chunked, "model.sliding_window.chunked", "its windows slide");
    out.flag("--window-size", fmt::format("{},0", window->size - 1));
    if (window->full_at.empty() && window->every > 0) {
      out.flag("--window-attn-skip-freq", window->every);
    } else {
      add_layer_pattern(out, "--window-attn-skip-freq", model,
                        [](LayerSpec layer) { return layer.mixer == Mixer::window; });
    }
  }
}

void add_megatron_experts(LaunchBuilder& out, const Model& model, const Moe& moe) {
  out.flag("--num-experts", moe.experts);
  out.flag("--moe-router-topk", moe.top_k);
  out.flag("--moe-ffn-hidden-size", moe.expert_ffn);
  if (moe.shared_experts > 0)
    out.flag("--moe-shared-expert-intermediate-size", moe.shared_experts * moe.shared_ffn);
  out.flag_if(moe.shared_gate, "--moe-shared-expert-gate");
  add_layer_pattern(out, "--moe-layer-freq", model,
                    [](LayerSpec layer) { return layer.feed_forward == FeedForward::experts; });
  out.ask_for(
      "the settings of the router: score function, balancing and, for top_k 1, --moe-router-pre-softmax");
}

bool has_dense_mlp(const Model& model) {
  return (model.moe && model.moe->shared_experts > 0) || count_layers(model, FeedForward::mlp) > 0;
}

void add_megatron_biases(LaunchBuilder& out, const Model& model) {
  EnumSet<BiasSite> all{BiasSite::attention_output, BiasSite::mlp};
  if (!model.mla) all.insert(BiasSite::qkv);
  if (model.moe) {
    all.insert(BiasSite::router);
    all.insert(BiasSite::experts);
  }
  EnumSet<BiasSite> in_effect = model.biases;
  if (!has_dense_mlp(model)) in_effect.insert(BiasSite::mlp);
  if (in_effect == all) return;
  const bool only_qkv = !model.mla && model.biases == EnumSet{BiasSite::qkv};
  out.refuse_if(
      !only_qkv && !model.biases.empty(), "model.biases",
      fmt::format("it has none, {}or all of {}", model.mla ? "" : "qkv alone, ", join(all.names())));
  out.flag("--disable-bias-linear");
  out.flag_if(only_qkv, "--add-qkv-bias");
}

}  // namespace

void add_megatron_model(LaunchBuilder& out, const Layout& layout) {
  const Model& model = layout.model;
  const bool learned = model.positions == Positions::learned;
  out.refuse_if(count_layers(model, Mixer::none) + count_layers(model, FeedForward::none) > 0,
                "model.pattern", "its layers have both attention and an MLP or experts");
  out.refuse_if(model.block != BlockStyle::pre_norm, "model.block", "its flags give pre_norm");
  out.refuse_if(model.norm == Norm::layer_weightless, "model.norm", "its norms have weights");
  out.refuse_if(model.positions == Positions::alibi, "model.positions", "it has no alibi");
  out.refuse_if(model.embedding_dim != model.hidden, "model.embedding_dim", "it must equal hidden");
  out.refuse_if(model.embedding_norm, "model.embedding_norm", "no norm follows its embedding");
  out.refuse_if(!model.final_norm, "model.final_norm", "a norm precedes its head");
  out.refuse_if(learned && model.mtp_layers > 0, "model.mtp_layers", "they need rotary positions");
  out.refuse_if(learned && layout.plan.seq > model.learned_positions, "plan.seq",
                fmt::format("the model has {} learned positions", model.learned_positions));

  out.flag("--num-layers", model.layers);
  out.flag("--hidden-size", model.hidden);
  out.flag("--ffn-hidden-size", model.ffn);
  out.flag_if(model.gated, "--swiglu");
  add_megatron_attention(out, model);
  if (model.moe) add_megatron_experts(out, model, *model.moe);
  if (model.mtp_layers > 0) out.flag("--mtp-num-layers", model.mtp_layers);
  add_megatron_biases(out, model);
  out.flag("--normalization", model.norm == Norm::rms ? "RMSNorm" : "LayerNorm");
  out.flag("--position-embedding-type", learned ? "learned_absolute" : "rope");
  out.flag("--max-position-embeddings", learned ? model.learned_positions : layout.plan.seq);
  out.flag_if(!model.tied, "--untie-embeddings-and-output-weights");
  out.flag("--vocab-size", model.vocab);
  out.flag("--make-vocab-size-divisible-by", layout.framework.vocab_multiple);
}

}  // namespace shardline
