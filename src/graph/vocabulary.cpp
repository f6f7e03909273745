#include "graph/vocabulary.h"

#include "graph/elementwise.h"
#include "graph/exchange.h"
#include "graph/linear.h"

namespace shardline {
namespace {

constexpr double kLossFlops = 5;

TensorId project(Builder& b, TensorId x, Count in, Count out, bool borrows_weights) {
  if (in == out) return x;
  return linear(b, x,
                {.name = "embedding_proj",
                 .in = in,
                 .out = out,
                 .summed_over_tp = b.plan().sp,
                 .may_be_fp8 = false,
                 .borrows_weight = borrows_weights});
}

/// One kernel leaves the logits' gradient where the logits were.
void fused_loss(Builder& b, TensorId logits) {
  const TensorId gradient = b.new_gradient(logits);
  b.stream("fused_loss", {logits}, {gradient}, kLossFlops * b[logits].elements.real(), Reuse::inplace);
  b.on_backward([&b, logits, gradient] {
    const TensorId scaled = b.new_gradient(logits);
    b.stream("fused_loss", {gradient}, {scaled}, b[logits].elements.real(), Reuse::inplace);
    b.add_gradient(logits, scaled);
  });
}

/// Each step overwrites one fp32 copy of the logits, which ends as the softmax and then as the gradient.
void in_place_loss(Builder& b, TensorId wide) {
  const auto overwrite = [&b](std::string_view name, TensorId x, bool copies = false) {
    const TensorId y = b.tensor({"softmax", b[x].elements, DType::fp32});
    b.stream(name, {x}, {y}, b[x].elements.real(), copies ? Reuse::none : Reuse::inplace);
    return y;
  };
  b.stream("loss_max", {wide}, {}, b[wide].elements.real());
  const TensorId powers =
      overwrite("loss_exp", overwrite("loss_shift", wide, b.layout().framework.loss_copies_logits));
  b.stream("loss_sum", {powers}, {}, b[wide].elements.real());
  const TensorId shares = overwrite("loss_divide", powers);
  b.on_backward([&b, wide, shares, overwrite] { b.add_gradient(wide, overwrite("loss_scale", shares)); });
}

/// log_softmax and nll_loss under autograd: backward holds three fp32 tensors of the logits' size.
void autograd_loss(Builder& b, TensorId wide) {
  const TensorId logs = b.tensor({"log_softmax", b[wide].elements, DType::fp32});
  const double flops = kLossFlops * b[wide].elements.real();
  b.stream("log_softmax", {wide}, {logs}, flops);
  b.on_backward([&b, wide, logs, flops] {
    const TensorId picked = b.new_gradient(logs);
    b.stream("nll_loss", {}, {picked}, 0);
    const TensorId gradient = b.new_gradient(wide);
    b.stream("log_softmax", {logs, picked}, {gradient}, flops);
    b.add_gradient(wide, gradient);
  });
}

void cross_entropy(Builder& b, TensorId logits) {
  const Plan& plan = b.plan();
  if (plan.loss_parallel) {
    // The maximum, the target's logit and the sum of exponentials. A fused kernel sends the last two
    // together.
    const Count tokens = b.layout().tokens();
    reduce_scalars_over_tp(b, tokens, plan.fused_loss ? 1 : 3);
    if (plan.fused_loss) reduce_scalars_over_tp(b, 2 * tokens, 1);
  } else {
    logits = join_over_tp(b, logits);
  }
  const bool in_place = b.layout().framework.in_place_loss;
  if (plan.fused_loss) {
    fused_loss(b, logits);
  } else {
    const TensorId wide =
        b[logits].dtype == DType::fp32 ? logits : map(b, "logits_to_fp32", logits, DType::fp32, 0);
    (in_place ? in_place_loss : autograd_loss)(b, wide);
  }
}

}  // namespace

Weight vocabulary_weight(const Layout& layout, Part part) {
  return {.part = part,
          .rows = exact_div(layout.padded_vocab(), layout.plan.tp),
          .columns = layout.model.embedding_dim};
}

TensorId look_up(Builder& b, const Weight& table, Count tokens) {
  const TensorId rows = b.tensor("embedding", tokens * table.columns);
  b.emit({"lookup", Streaming{}, {}, {rows}, Reuse::none, 0, 2 * b[rows].bytes()});
  b.on_backward([&b, rows, elements = table.elements()] {
    if (!b.trains(Part::embedding)) return;
    const TensorId fresh = b.tensor("weight_gradient", elements);
    b.stream("lookup", {b.gradient(rows)}, {fresh}, b[rows].elements.real());
    accumulate_weight_gradient(b, fresh);
  });
  return rows;
}

TensorId embed_tokens(Builder& b, bool borrows_weights) {
  const Model& model = b.model();
  const bool sp = b.plan().sp;
  b.set_part(Part::embedding);
  // Each TP rank looks up the tokens that are in its rows and leaves zeros for the others.
  TensorId x = exchange(b, look_up(b, vocabulary_weight(b.layout(), Part::embedding), b.layout().tokens()),
                        {"tp_reduce", Group::tp, sp ? Collective::reduce_scatter : Collective::all_reduce});
  x = project(b, x, model.embedding_dim, model.hidden, borrows_weights);
  if (model.positions == Positions::learned) {
    if (!borrows_weights) {
      b.weight_of_next_op({.part = Part::embedding,
                           .rows = model.learned_positions,
                           .columns = model.hidden,
                           .summed_over_tp = sp});
    }
    x = map(b, "add_positions", x, b[x].dtype, 1);
  }
  if (model.embedding_norm) x = norm(b, x, {"embedding_norm", model.hidden, !borrows_weights, sp});
  return dropout(b, "embedding_dropout", x);
}

void score_tokens(Builder& b, TensorId x) {
  const Model& model = b.model();
  b.set_part(Part::head);
  TensorId result = project(b, x, model.hidden, model.embedding_dim, false);
  if (model.head != Head::none) {
    // transformers scores every token, also where only a sequence's last score counts.
    result = linear(b, result,
                    {.name = "scores",
                     .in = model.embedding_dim,
                     .out = model.labels,
                     .bias = model.head == Head::token_scores,
                     .summed_over_tp = b.plan().sp,
                     .may_be_fp8 = false});
  }
  b.stream("loss", {result}, {}, b[result].elements.real());
  b.on_backward([&b, result] {
    const TensorId gradient = b.new_gradient(result);
    b.stream("loss", {}, {gradient}, 0);
    b.add_gradient(result, gradient);
  });
}

void predict_tokens(Builder& b, TensorId x, bool borrows_weights) {
  const Model& model = b.model();
  b.set_part(Part::head);
  const Linear head{.name = "logits",
                    .in = model.embedding_dim,
                    .out = vocabulary_weight(b.layout(), Part::head).rows,
                    .may_be_fp8 = false,
                    .borrows_weight = true,
                    .owner = model.tied ? Part::embedding : Part::head};
  cross_entropy(
      b, column_linears(b, project(b, x, model.hidden, model.embedding_dim, borrows_weights), {head})[0]);
}

}  // namespace shardline
