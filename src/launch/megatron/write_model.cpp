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
  out.flag_if(model.mla || model.qk_norm == QkNorm::head, "--qk-layernorm");
  out.flag_if(model.qk_norm == QkNorm::weightless, "--qk-l2-norm");
  if (model.attention_sinks) out.flag("--softmax-type", "learnable");
  if (const std::optional<SlidingWindow>& window = model.sliding_window) {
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
  if (moe.groups > 1) {
    out.flag("--moe-router-num-groups", moe.groups);
    out.flag("--moe-router-group-topk", moe.groups_per_token);
  }
  out.flag_if(moe.shared_gate, "--moe-shared-expert-gate");
  add_layer_pattern(out, "--moe-layer-freq", model,
                    [](LayerSpec layer) { return layer.feed_forward == FeedForward::experts; });
  // A softmax over one chosen expert is constant, and would give the router no gradient.
  out.flag_if(moe.top_k == 1, "--moe-router-pre-softmax");
  out.ask_for("the settings of the router: score function and balancing");
}

/// It has all biases, none, or those of qkv alone. Latent attention never has those of qkv.
void add_megatron_biases(LaunchBuilder& out, const Model& model, ModelGaps& gaps) {
  EnumSet<BiasSite> all{BiasSite::attention_output, BiasSite::mlp, BiasSite::router, BiasSite::experts};
  if (!model.mla) all.insert(BiasSite::qkv);
  if (has_just_biases(model, all)) return;
  const bool only_qkv = !model.mla && has_just_biases(model, {BiasSite::qkv});
  gaps.add_if(!only_qkv && !has_just_biases(model, {}), "model.biases");
  out.flag("--disable-bias-linear");
  out.flag_if(only_qkv, "--add-qkv-bias");
}

}  // namespace

ModelGaps add_megatron_model(LaunchBuilder& out, const Layout& layout) {
  const Model& model = layout.model;
  const bool learned = model.positions == Positions::learned;
  ModelGaps gaps(model);
  gaps.add_if(model.norm == Norm::layer_weightless, "model.norm");
  gaps.add_if(model.qk_norm == QkNorm::full, "model.qk_norm");
  gaps.add_if(model.positions == Positions::alibi, "model.positions");

  out.flag("--num-layers", model.layers);
  out.flag("--hidden-size", model.hidden);
  out.flag("--ffn-hidden-size", model.ffn);
  out.flag_if(model.gated, "--swiglu");
  add_megatron_attention(out, model);
  if (model.moe) add_megatron_experts(out, model, *model.moe);
  if (model.mtp_layers > 0) out.flag("--mtp-num-layers", model.mtp_layers);
  add_megatron_biases(out, model, gaps);
  out.flag("--normalization", model.norm == Norm::rms ? "RMSNorm" : "LayerNorm");
  out.flag("--position-embedding-type", learned ? "learned_absolute" : "rope");
  out.flag("--max-position-embeddings", learned ? model.learned_positions : layout.plan.seq);
  out.flag_if(!model.tied, "--untie-embeddings-and-output-weights");
  out.flag("--vocab-size", model.vocab);
  out.flag("--make-vocab-size-divisible-by", layout.framework.vocab_multiple);
  return gaps;
}

}  // namespace shardline
