#include "launch/megatron/write.h"

#include <algorithm>

namespace shardline {
namespace {

// clang-format off
constexpr auto kMegatronKeys = name_list(
    "model.name", "model.layers", "model.hidden", "model.heads", "model.kv_heads", "model.head_dim",
    "model.ffn", "model.vocab", "model.gated", "model.tied", "model.biases", "model.norm", "model.block",
    "model.qk_norm", "model.positions", "model.learned_positions", "model.embedding_dim",
    "model.embedding_norm", "model.final_norm", "model.attention_sinks", "model.moe.experts",
    "model.moe.top_k", "model.moe.expert_ffn", "model.moe.shared_experts", "model.moe.shared_ffn",
    "model.moe.shared_gate", "model.moe.dense_layers", "model.moe.every", "model.moe.dense_at",
    "model.mla.q_rank", "model.mla.kv_rank", "model.mla.rope_dim", "model.mla.nope_dim", "model.mla.v_dim",
    "model.sliding_window.size", "model.sliding_window.every", "model.sliding_window.full_at",
    "model.sliding_window.chunked", "model.mtp_layers", "model.pattern", "plan.seq", "plan.global_batch",
    "plan.micro_batch", "plan.gpus", "plan.tp", "plan.pp", "plan.dp", "plan.cp", "plan.ep", "plan.etp",
    "plan.vpp", "plan.sp", "plan.rank_order", "plan.zero", "plan.shard", "plan.reshard", "plan.split",
    "plan.schedule", "plan.recompute", "plan.recompute_modules", "plan.recompute_layers", "plan.attention",
    "plan.dtype", "plan.grad_dtype", "plan.optimizer", "plan.optimizer_dtype", "plan.cp_comm",
    "plan.dispatch", "plan.dispatch_once", "plan.capacity_factor", "plan.imbalance", "plan.tp_overlap",
    "plan.dp_overlap", "plan.ep_overlap", "plan.compile", "plan.fused_loss", "plan.loss_parallel",
    "plan.dropout");
// clang-format on

/// Only PyTorch's FSDP2 can keep the weights after forward.
bool needs_fsdp2(const Plan& plan) { return plan.zero == 3 && !plan.reshard; }

void add_megatron_sizes(LaunchBuilder& out, const Plan& plan) {
  out.flag("--seq-length", plan.seq);
  out.flag("--global-batch-size", plan.global_batch);
  out.flag("--micro-batch-size", plan.micro_batch);
  out.flag("--tensor-model-parallel-size", plan.tp);
  if (plan.tp > 1) {
    out.flag_if(plan.sp, "--sequence-parallel");
    out.flag_if(plan.tp_overlap, "--tp-comm-overlap");
    out.refuse_if(plan.tp_overlap && !plan.sp, "plan.tp_overlap", "it needs sp");
    out.refuse_if(!plan.loss_parallel, "plan.loss_parallel", "its logits stay sharded");
  }
  if (plan.cp > 1) {
    constexpr EnumMap<CpComm, std::string_view> exchanges{{"p2p", "all_gather", "a2a"}};
    out.flag("--context-parallel-size", plan.cp);
    out.flag("--cp-comm-type", exchanges[plan.cp_comm]);
  }
  const bool pp_first = plan.rank_order == RankOrder{Axis::tp, Axis::cp, Axis::ep, Axis::pp, Axis::dp};
  out.flag_if(pp_first, "--use-tp-pp-dp-mapping");
  out.refuse_if(!pp_first && plan.rank_order != Plan{}.rank_order, "plan.rank_order",
                "use tp-cp-ep-dp-pp or tp-cp-ep-pp-dp");
}

void add_megatron_pipeline(LaunchBuilder& out, const Layout& layout) {
  const Plan& plan = layout.plan;
  out.refuse_if(plan.schedule != Schedule::one_f_one_b, "plan.schedule", "use 1f1b");
  out.flag("--pipeline-model-parallel-size", plan.pp);
  const std::vector<Count> counts = layers_per_chunk(layout.model.layers, layout.plan);
  if (std::any_of(counts.begin(), counts.end(), [&](Count layers) { return layers != counts.front(); })) {
    std::vector<std::string> chunks;
    chunks.reserve(counts.size());
    for (const Count layers : counts) chunks.push_back(layers == 0 ? "" : fmt::format("t*{}", layers));
    out.flag("--pipeline-model-parallel-layout",
             fmt::format("E{}{}L", join(chunks, "|"), std::string(layout.model.mtp_layers.index(), 'm')));
  } else if (plan.vpp > 1) {
    out.flag("--num-virtual-stages-per-pipeline-rank", plan.vpp);
  }
  if (plan.vpp == 1) return;
  out.refuse_if(layout.schedule.micro_batches < plan.pp, "plan.vpp", "it needs at least pp micro-batches");
  if (layout.schedule.group() != plan.pp)
    out.flag("--microbatch-group-size-per-virtual-pipeline-stage", layout.schedule.group());
  if (layout.framework.overlaps_interleaved_sends) return;
  out.flag("--no-overlap-p2p-communication");
  out.refuse_if(plan.pp == 2, "framework.overlaps_interleaved_sends",
                "with pp=2 and vpp, sends must overlap");
}

void add_megatron_dispatch(LaunchBuilder& out, const Layout& layout) {
  const Plan& plan = layout.plan;
  out.flag("--expert-model-parallel-size", plan.ep);
  out.flag("--expert-tensor-parallel-size", plan.etp);
  out.flag("--moe-grouped-gemm");
  const bool gathers = plan.dispatch == Dispatch::all_gather;
  const std::string_view all_to_all = dispatches_once(plan) ? "flex" : "alltoall";
  out.flag("--moe-token-dispatcher-type", gathers ? "allgather" : all_to_all);
  if (plan.capacity_factor) {
    out.flag("--moe-expert-capacity-factor", *plan.capacity_factor);
    out.flag("--moe-pad-expert-input-to-capacity");
  }
  out.refuse_if(plan.tp > 1 && !plan.sp, "plan.sp", "experts with tp need it");
  out.refuse_if(plan.etp > 1 && layout.model.biases.contains(BiasSite::experts), "plan.etp",
                "experts with biases need etp=1");
  if (!plan.ep_overlap || plan.ep == 1) return;
  out.flag("--overlap-moe-expert-parallel-comm");
  const bool repeats_experts =
      plan.recompute == Recompute::full ||
      (plan.recompute == Recompute::selective && plan.recompute_modules.contains(Module::moe));
  out.refuse_if(gathers || repeats_experts || plan.dtype == DType::fp32 || (plan.pp > 1 && plan.vpp == 1),
                "plan.ep_overlap",
                "it needs all_to_all, no recompute of experts, no fp32, and vpp where pp > 1");
}

void add_megatron_sharding(LaunchBuilder& out, const Layout& layout) {
  const Plan& plan = layout.plan;
  const Count copies = exact_div(plan.dp * plan.cp, plan.shard);
  out.refuse_if(plan.zero >= 2 && !plan.dp_overlap, "plan.dp_overlap", "FSDP always overlaps");
  out.refuse_if(plan.zero > 0 && plan.optimizer == Optimizer::lion, "plan.optimizer", "lion needs zero=0");
  if (needs_fsdp2(plan)) {
    out.refuse_if(plan.pp > 1 || plan.ep > 1 || copies > 1 || layout.model.tied || plan.dtype == DType::fp16,
                  "plan.reshard",
                  "only FSDP2 keeps weights, and it takes no pp, ep, shard, tied embeddings or fp16");
    out.flag("--use-torch-fsdp2");
    out.flag("--torch-fsdp2-no-reshard-after-forward");
    if (layout.fuses(Fusion::gradient_accumulation))
      out.warn("FSDP2 cannot fuse gradient accumulation, which the estimate prices as fused");
    return;
  }
  out.flag_if(plan.zero > 0, "--use-distributed-optimizer");
  if (plan.zero >= 2) {
    out.flag("--use-megatron-fsdp");
    out.flag("--data-parallel-sharding-strategy", plan.zero == 2 ? "optim_grads" : "optim_grads_params");
    out.flag("--ckpt-format", "fsdp_dtensor");
  }
  if (copies > 1) out.flag("--num-distributed-optimizer-instances", copies);
  out.flag_if(plan.dp_overlap, "--overlap-grad-reduce");
  out.flag_if(plan.dp_overlap && plan.zero > 0, "--overlap-param-gather");
}

void add_megatron_types(LaunchBuilder& out, const Layout& layout) {
  const Plan& plan = layout.plan;
  out.flag_if(layout.value_dtype == DType::bf16, "--bf16");
  out.flag_if(layout.value_dtype == DType::fp16, "--fp16");
  if (plan.dtype == DType::fp8) out.flag("--fp8-format", "hybrid");
  out.refuse_if(layout.grad_dtype != DType::fp32 && layout.grad_dtype != layout.value_dtype,
                "plan.grad_dtype", "use fp32 or the type of the weights");
  out.flag_if(layout.grad_dtype == DType::bf16, "--grad-reduce-in-bf16");
  out.flag_if(layout.grad_dtype == DType::fp32 && plan.dtype == DType::fp16,
              "--accumulate-allreduce-grads-in-fp32");
  out.flag("--optimizer", name_of(plan.optimizer));
  if (plan.optimizer_dtype == DType::fp32) return;
  out.refuse_if(plan.optimizer != Optimizer::adam || plan.zero == 0 || needs_fsdp2(plan),
                "plan.optimizer_dtype", "narrow moments need adam, zero above 0 and reshard");
  out.flag("--use-precision-aware-optimizer");
  out.flag("--exp-avg-dtype", name_of(plan.optimizer_dtype));
  out.flag("--exp-avg-sq-dtype", name_of(plan.optimizer_dtype));
}

void add_megatron_recompute(LaunchBuilder& out, const Model& model, const Plan& plan) {
  if (plan.recompute == Recompute::none) return;
  out.flag("--recompute-granularity", name_of(plan.recompute));
  if (plan.recompute == Recompute::full) {
    out.flag("--recompute-method", plan.recompute_layers > 0 ? "block" : "uniform");
    out.flag("--recompute-num-layers", std::max<Count>(plan.recompute_layers, 1));
    return;
  }
  const auto asks = [&](Module module) { return plan.recompute_modules.contains(module); };
  out.refuse_if(plan.recompute_layers > 0, "plan.recompute_layers", "it needs recompute=full");
  out.refuse_if(asks(Module::per_op), "plan.recompute_modules", "it has no per_op");
  out.refuse_if(asks(Module::mla_up) && !model.mla, "plan.recompute_modules",
                "mla_up needs a model with mla");
  out.refuse_if(asks(Module::activation) && !model.moe, "plan.recompute_modules",
                "activation needs a model with experts");
  constexpr EnumMap<Module, std::string_view> names{
      {"core_attn", "layernorm", "moe_act", "mla_up_proj", "mlp", "moe", ""}};
  std::vector<std::string> modules;
  for (const Module module : all_of_enum<Module>()) {
    if (asks(module)) modules.emplace_back(names[module]);
  }
  out.flag_list("--recompute-modules", std::move(modules));
  // The default recipe, delayed scaling, cannot repeat these two.
  if (plan.dtype == DType::fp8 && (asks(Module::norm) || asks(Module::activation)))
    out.flag("--fp8-recipe", "tensorwise");
}

void add_megatron_kernels(LaunchBuilder& out, const Layout& layout) {
  const Plan& plan = layout.plan;
  const bool flash = plan.attention == AttentionKernel::flash;
  out.refuse_if(plan.compile, "plan.compile", "it does not compile the model");
  out.refuse_if(flash && plan.dtype == DType::fp32, "plan.attention", "fp32 needs naive");
  out.flag("--attention-backend", flash ? "auto" : "unfused");
  out.flag("--attention-dropout", plan.dropout ? "0.1" : "0");
  out.flag("--hidden-dropout", plan.dropout ? "0.1" : "0");
  out.flag_if(plan.fused_loss, "--cross-entropy-loss-fusion");
  out.flag_if(!layout.fuses(Fusion::rope), "--no-rope-fusion");
  out.flag_if(!layout.fuses(Fusion::activation) && layout.model.gated, "--no-bias-swiglu-fusion");
  out.flag_if(!layout.fuses(Fusion::softmax), "--no-masked-softmax-fusion");
  out.flag_if(!layout.fuses(Fusion::gradient_accumulation) || needs_fsdp2(plan),
              "--no-gradient-accumulation-fusion");
}

}  // namespace

Launch megatron_launch(const Layout& layout, const Cluster& cluster) {
  LaunchBuilder out("megatron", {"pretrain_gpt.py"}, kMegatronKeys, layout, cluster);
  out.ask_for("the data, the tokenizer, the learning rate and the length of the run");
  add_megatron_model(out, layout);
  add_megatron_sizes(out, layout.plan);
  add_megatron_pipeline(out, layout);
  if (layout.model.moe) add_megatron_dispatch(out, layout);
  add_megatron_sharding(out, layout);
  add_megatron_types(out, layout);
  add_megatron_recompute(out, layout.model, layout.plan);
  add_megatron_kernels(out, layout);
  return out.finish();
}

}  // namespace shardline
