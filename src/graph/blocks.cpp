#include "graph/blocks.h"

#include "graph/elementwise.h"
#include "graph/exchange.h"
#include "graph/layer.h"
#include "graph/linear.h"
#include "graph/vocabulary.h"

namespace shardline {
namespace {

void head(Builder& b, TensorId x) {
  const Layout& layout = b.layout();
  if (!layout.model.tied) b.weight(vocabulary_weight(layout, Part::head));
  if (last_stage_copies_embedding(layout)) b.weight(vocabulary_weight(layout, Part::embedding));
  b.set_part(Part::head);
  predict_tokens(b, layout.model.final_norm ? hidden_norm(b, "final_norm", x) : x, false);
}

/// DeepSeek-V3's: the next token's embedding joins the stream, passes one more layer and then the same head.
void multi_token_prediction(Builder& b, TensorId x) {
  const Model& model = b.model();
  const Plan& plan = b.plan();
  const TensorId next = embed_tokens(b, true);
  b.set_part(Part::mtp);
  const TensorList halves{hidden_norm(b, "input_norm", next), hidden_norm(b, "input_norm", x)};
  const TensorId both = elementwise(b, {"concatenate", halves, {b.tensor("both", 2 * b[x].elements)}, {}, 0});
  TensorId merged =
      column_linears(b, both, {{"merge_proj", 2 * model.hidden, exact_div(model.hidden, plan.tp)}})[0];
  merged = join_over_tp(b, merged);
  if (plan.sp) merged = slice_over_tp(b, merged);
  const Count last = model.layers - 1;
  const LayerTraits traits{has_window(model, last), has_experts(model, last),
                           plan.recompute != Recompute::none};
  predict_tokens(b, hidden_norm(b, "final_norm", transformer_layer(b, merged, traits)), true);
}

}  // namespace

BlockGraph build_block(const Layout& layout, BlockKind kind) {
  Builder b(layout);
  if (kind == BlockKind::embedding) {
    b.weight(vocabulary_weight(layout, Part::embedding));
    const TensorId output = embed_tokens(b, false);
    return std::move(b).finish({}, output);
  }
  const TensorId input = b.tensor("input", layout.held_tokens() * layout.model.hidden);
  std::optional<TensorId> output;
  if (kind == BlockKind::head) {
    head(b, input);
  } else if (kind == BlockKind::mtp) {
    multi_token_prediction(b, input);
    output = input;
  } else {
    output = transformer_layer(b, input, traits_of(kind));
  }
  return std::move(b).finish(input, output);
}

bool last_stage_copies_embedding(const Layout& layout) {
  return layout.plan.pp > 1 && (layout.model.tied || layout.model.mtp_layers > 0);
}

ModelGraph build_graph(const Layout& layout) {
  ModelGraph graph;
  for (const Stage& stage : layout.stages) {
    for (const BlockRun run : stage.blocks) {
      if (graph[run.kind].ops.empty()) graph[run.kind] = build_block(layout, run.kind);
    }
  }
  return graph;
}

}  // namespace shardline
