#include "parallel/validity.h"

#include "base/format.h"
#include "parallel/divisors.h"

namespace shardline {
namespace {

void require_divisor(std::string_view key, Count ways, std::string_view what, Count amount) {
  if (divides(ways, amount)) return;
  refuse("plan.{0}: {1}={2} does not divide over {0}={3}: use {0}={4}", key, what, amount, ways,
         nearest_divisor(amount, ways));
}

void check_batch(const Plan& plan) {
  const Count step = plan.micro_batch * plan.dp;
  if (!divides(step, plan.global_batch)) {
    refuse(
        "plan.global_batch: global_batch={} is not a multiple of micro_batch={} x dp={}: use global_batch={}",
        plan.global_batch, plan.micro_batch, plan.dp, round_up(plan.global_batch, step));
  }
}

void check_tensor_parallelism(const Model& model, const Plan& plan) {
  require_divisor("tp", plan.tp, "heads", model.heads);
  if (!divides(plan.tp, model.kv_heads) && !divides(model.kv_heads, plan.tp)) {
    refuse("plan.tp: tp={} must be a divisor or a multiple of kv_heads={}: use tp={}", plan.tp,
           model.kv_heads, nearest_divisor(model.kv_heads, plan.tp));
  }
  if (!model.mla) require_divisor("tp", plan.tp, "kv_heads x head_dim", model.kv_heads * model.head_dim);
  if (!divides(plan.tp, model.ffn) && count_layers(model, FeedForward::mlp) > 0)
    require_divisor("tp", plan.tp, "ffn", model.ffn);
  if (model.mtp_layers > 0) require_divisor("tp", plan.tp, "hidden", model.hidden);
}

void check_sequence(const Model& model, const Plan& plan) {
  // Causal attention is balanced by giving each rank one early and one late piece.
  const Count pieces = plan.cp > 1 && plan.cp_comm != CpComm::a2a ? 2 * plan.cp : plan.cp;
  if (!divides(pieces, plan.seq)) {
    refuse("plan.cp: seq={} does not divide into the {} pieces that cp={} needs: use seq={}", plan.seq,
           pieces, plan.cp, round_up(plan.seq, pieces));
  }
  if ((plan.sp || model.moe) && !divides(plan.tp * plan.cp, plan.seq)) {
    refuse("plan.seq: {} splits seq={} over tp={} x cp={}, which does not divide: use seq={}",
           plan.sp ? "sp" : "expert routing", plan.seq, plan.tp, plan.cp,
           round_up(plan.seq, plan.tp * pieces));
  }
  if (plan.cp_comm == CpComm::a2a)
    require_divisor("cp", plan.cp, "heads/tp", exact_div(model.heads, plan.tp));
}

void check_experts(const Moe& moe, const Plan& plan) {
  require_divisor("ep", plan.ep, "experts", moe.experts);
  require_divisor("etp", plan.etp, "expert_ffn", moe.expert_ffn);
  require_divisor("tp", plan.tp, "the shared experts' width", moe.shared_experts * moe.shared_ffn);
  if (!divides(plan.etp * plan.ep * plan.pp, plan.gpus)) {
    refuse(
        "plan.ep: etp={} x ep={} x pp={} does not divide gpus={}: lower ep or etp (which defaults to tp), "
        "or raise dp",
        plan.etp, plan.ep, plan.pp, plan.gpus);
  }
  if (plan.capacity_factor && plan.imbalance != 1) {
    refuse("plan.imbalance: capacity_factor fixes every expert's load: give only one of the two");
  }
  // At worst every token picks as many of one rank's experts as it can.
  const double worst =
      plan.ep.real() * std::min(1.0, exact_div(moe.experts, plan.ep).real() / moe.top_k.real());
  if (plan.imbalance > worst) {
    refuse("plan.imbalance: with ep={} and top_k={} no rank gets more than {:.4g} times the mean, not {}",
           plan.ep, moe.top_k, worst, plan.imbalance);
  }
}

void check_no_experts(const Plan& plan) {
  const auto forbid = [](bool set, std::string_view key) {
    if (set) refuse("plan.{0}: {0} is for experts, and the model has no moe: remove {0}", key);
  };
  forbid(plan.ep > 1, "ep");
  forbid(plan.etp != plan.tp && plan.etp != 1, "etp");
  forbid(plan.capacity_factor.has_value(), "capacity_factor");
  forbid(plan.imbalance != 1, "imbalance");
}

void check_types(const Plan& plan) {
  if (plan.dtype == DType::fp64 || plan.optimizer_dtype == DType::fp64) {
    refuse("plan: fp64 is not modelled for dtype or optimizer_dtype: use fp32, fp16, bf16 or fp8");
  }
  if (plan.grad_dtype == DType::fp64 || plan.grad_dtype == DType::fp8) {
    refuse("plan.grad_dtype: gradients in fp64 or fp8 are not modelled: use fp32, fp16 or bf16");
  }
}

void check_options(const Plan& plan) {
  if (plan.vpp > 1 && plan.pp == 1) refuse("plan.vpp: vpp={} interleaves a pipeline: raise pp", plan.vpp);
  require_divisor("shard", plan.shard, "dp x cp", plan.dp * plan.cp);
  if (plan.zero == 0 && plan.shard != plan.dp * plan.cp) {
    refuse("plan.shard: shard={} sizes ZeRO's groups, but zero=0: set zero to 1, 2 or 3", plan.shard);
  }
  if (plan.recompute == Recompute::none && plan.recompute_layers != 0) {
    refuse("plan.recompute_layers: recompute=none recomputes no layer: set recompute to selective or full");
  }
  if (plan.recompute == Recompute::selective && plan.recompute_modules.empty()) {
    refuse("plan.recompute_modules: recompute=selective needs at least one module");
  }
}

}  // namespace

void check_plan(const Model& model, const Plan& plan) {
  check_tensor_parallelism(model, plan);
  check_sequence(model, plan);
  if (model.moe) {
    check_experts(*model.moe, plan);
  } else {
    check_no_experts(plan);
  }
  check_batch(plan);
  check_types(plan);
  check_options(plan);
}

}  // namespace shardline
