#include "graph/attention.h"

#include "graph/attention_core.h"
#include "graph/elementwise.h"
#include "graph/exchange.h"
#include "graph/linear.h"

namespace shardline {
namespace {

constexpr double kRopeFlops = 3;

TensorId rope(Builder& b, TensorId x) {
  const DType dtype = b[x].dtype;
  if (b.layout().fuses(Fusion::rope)) return map(b, "rope", x, dtype, kRopeFlops);
  return map(b, "rope_from_fp32",
             map(b, "rope", map(b, "rope_to_fp32", x, DType::fp32, 0), DType::fp32, kRopeFlops), dtype, 0);
}

TensorId qk_norm(Builder& b, TensorId x) {
  const Model& model = b.model();
  if (model.qk_norm == QkNorm::none) return x;
  if (model.qk_norm != QkNorm::full) {
    return norm(b, x, {"qk_norm", model.head_dim, model.qk_norm == QkNorm::head, true});
  }
  // The heads are spread over TP, so the ranks add up their sums of squares in both directions.
  const Count tokens = b.layout().tokens();
  reduce_scalars_over_tp(b, tokens, 1);
  b.on_backward([&b, tokens] { reduce_scalars_over_tp(b, tokens, 1); });
  return norm(b, x, {"qk_norm", exact_div(b[x].elements, tokens)});
}

Heads grouped_query_heads(Builder& b, TensorId x) {
  const Model& model = b.model();
  const Count tp = b.plan().tp;
  Heads heads{.count = exact_div(model.heads, tp),
              .kv_count = ceil_div(model.kv_heads, tp),
              .qk_dim = model.head_dim,
              .v_dim = model.head_dim};
  const Count q_width = heads.count * model.head_dim;
  const Count kv_width = exact_div(model.kv_heads * model.head_dim, tp);
  const bool bias = model.biases.contains(BiasSite::qkv);
  const bool fused = b.layout().fuses(Fusion::projections);
  TensorList qkv = fused ? column_linears(b, x, {{"qkv_proj", model.hidden, q_width + 2 * kv_width, bias}})
                         : column_linears(b, x,
                                          {{"q_proj", model.hidden, q_width, bias},
                                           {"k_proj", model.hidden, kv_width, bias},
                                           {"v_proj", model.hidden, kv_width, bias}});
  // With more ranks than KV heads each rank projects a piece of a head, and gathers to get the rest.
  const bool pieces = tp > model.kv_heads;
  for (std::size_t i = fused ? 0 : 1; pieces && i < qkv.size(); ++i) {
    qkv[i] = exchange(b, qkv[i], {"gather_heads", Group::tp, Collective::all_gather});
  }
  if (fused || pieces) {
    const Count per_head = b.layout().tokens() * model.head_dim;
    qkv = split(b, "split_qkv", qkv,
                {per_head * heads.count, per_head * heads.kv_count, per_head * heads.kv_count});
  }
  const bool rotary = model.positions == Positions::rotary;
  const auto encode = [&](TensorId raw) { return rotary ? rope(b, qk_norm(b, raw)) : qk_norm(b, raw); };
  heads.q = encode(qkv[0]);
  heads.k = encode(qkv[1]);
  heads.v = qkv[2];
  return heads;
}

/// Every TP rank holds the down-projections whole and runs them on the tokens that it has.
TensorId project_down(Builder& b, TensorId x, std::string_view name, Count width) {
  return linear(b, x,
                {.name = name,
                 .in = b.model().hidden,
                 .out = width,
                 .bias = b.model().biases.contains(BiasSite::qkv),
                 .summed_over_tp = b.plan().sp});
}

TensorId latent_norm(Builder& b, TensorId x, Count width) {
  return norm(b, x, {.name = "latent_norm", .width = width, .summed_over_tp = b.plan().sp});
}

Heads latent_heads(Builder& b, TensorId x, const Mla& mla) {
  const Count count = exact_div(b.model().heads, b.plan().tp);
  const Count qk_dim = mla.nope_dim + mla.rope_dim;
  const Count held = b.layout().held_tokens();
  const Count slots = b.layout().tokens() * count;

  const TensorId q_latent =
      mla.q_rank == 0 ? x : latent_norm(b, project_down(b, x, "q_down", mla.q_rank), mla.q_rank);
  const TensorList kv_parts =
      split(b, "split_latent", {project_down(b, x, "kv_down", mla.kv_rank + mla.rope_dim)},
            {held * mla.kv_rank, held * mla.rope_dim});
  const TensorId kv_latent = latent_norm(b, kv_parts[0], mla.kv_rank);
  const TensorId shared_key =
      b.plan().sp ? exchange(b, kv_parts[1], {"gather_rope_key", Group::tp, Collective::all_gather})
                  : kv_parts[1];

  const TensorList qkv = b.module(Module::mla_up, [&] {
    const Count q_in = mla.q_rank == 0 ? b.model().hidden : mla.q_rank;
    const TensorId q = rope(b, column_linears(b, q_latent, {{"q_up", q_in, count * qk_dim}})[0]);
    const TensorId kv =
        column_linears(b, kv_latent, {{"kv_up", mla.kv_rank, count * (mla.nope_dim + mla.v_dim)}})[0];
    const TensorList keys_values{b.tensor("keys", slots * qk_dim), b.tensor("values", slots * mla.v_dim)};
    elementwise(b, {"assemble_keys", {kv, shared_key}, keys_values, {}});
    return TensorList{q, keys_values[0], keys_values[1]};
  });
  return {qkv[0], qkv[1], qkv[2], count, count, qk_dim, mla.v_dim};
}

}  // namespace

TensorId attention(Builder& b, TensorId x, bool windowed) {
  const Model& model = b.model();
  b.set_part(Part::attention);
  const Heads heads = model.mla ? latent_heads(b, x, *model.mla) : grouped_query_heads(b, x);
  if (model.attention_sinks) b.weight_of_next_op({.part = Part::biases, .rows = heads.count});
  return row_linear(b, attention_core(b, heads, windowed),
                    {"out_proj", heads.count * heads.v_dim, model.hidden,
                     model.biases.contains(BiasSite::attention_output)});
}

}  // namespace shardline
