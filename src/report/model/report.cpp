#include "report/model/report.h"

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "report/spec_json.h"

namespace shardline {
namespace {

std::string describe_attention(const Model& model) {
  std::string text = fmt::format("{} heads of {}, {} KV heads", model.heads, model.head_dim, model.kv_heads);
  if (const auto& mla = model.mla) {
    text = fmt::format("{} latent heads: q rank {}, kv rank {}, keys {} + {} rotary, values {}", model.heads,
                       mla->q_rank, mla->kv_rank, mla->nope_dim, mla->rope_dim, mla->v_dim);
  }
  if (model.qk_norm != QkNorm::none) text += fmt::format(", QK-norm ({})", name_of(model.qk_norm));
  if (model.attention_sinks) text += ", sinks";
  return text + fmt::format(", {} positions", name_of(model.positions));
}

std::string describe_experts(const Model& model, const Moe& moe) {
  std::string text =
      fmt::format("{} of {} per token, {} wide", moe.top_k, moe.experts, format_grouped(moe.expert_ffn));
  if (moe.shared_experts > 0)
    text += fmt::format(", and {} shared, {} wide", moe.shared_experts, format_grouped(moe.shared_ffn));
  return text + fmt::format(", in {} layers", count_layers(model, FeedForward::experts));
}

}  // namespace

std::string model_text(const Model& model, const Census& census, Style style) {
  std::string text = style.heading(printable(model.name)) + "\n";
  const auto line = [&](std::string_view label, const std::string& content) {
    text += fmt::format("  {:<12}{}\n", label, content);
  };
  const auto amount = [](Count parameters) {
    return fmt::format("{} ({})", format_grouped(parameters), format_parameters(parameters));
  };
  line("parameters", amount(census.parameters));
  if (model.moe) line("active", amount(census.active_parameters));
  line("layers", fmt::format("{}, {} wide, {} with {} norms", model.layers, format_grouped(model.hidden),
                             name_of(model.block), name_of(model.norm)));
  if (const Count attending = count_attention_layers(model); attending > 0) {
    line("attention", describe_attention(model) +
                          (attending < model.layers ? fmt::format(", in {} layers", attending) : ""));
  }
  if (const auto& window = model.sliding_window) {
    line(window->chunked ? "chunks" : "window",
         fmt::format("{} tokens, in {} layers", format_grouped(window->size),
                     count_layers(model, Mixer::window)));
  }
  if (const Count dense = count_layers(model, FeedForward::mlp); dense > 0) {
    line("mlp", fmt::format("{} wide{}, in {} layers", format_grouped(model.ffn),
                            model.gated ? ", gated" : "", dense));
  }
  if (model.moe) line("experts", describe_experts(model, *model.moe));
  line("biases", model.biases.empty() ? "none" : join(model.biases.names()));
  line("vocabulary", fmt::format("{}, {}", format_grouped(model.vocab), model.tied ? "tied" : "untied"));
  if (model.mtp_layers > 0)
    line("mtp",
         fmt::format("depth {}, with {} more parameters", model.mtp_layers, amount(census.mtp_parameters)));
  return text;
}

std::string model_json(const Model& model, const Census& census) {
  return json_document([&](JsonWriter& json) {
    write_parameters(json, census);
    json.key("model").object([&] { write_keys(json, model); });
  });
}

std::string native_model_json(const Model& model) {
  JsonWriter json;
  json.object([&] { write_keys(json, model); });
  return json.take() + "\n";
}

}  // namespace shardline
