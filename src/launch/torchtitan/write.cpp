#include "launch/torchtitan/write.h"

#include "parallel/sharding.h"

namespace shardline {
namespace {

// The model is named, not described, so its sizes need no flags.
// clang-format off
constexpr auto kTitanKeys = name_list(
    "model.name", "model.layers", "model.hidden", "model.heads", "model.kv_heads", "model.head_dim",
    "model.ffn", "model.vocab", "model.gated", "model.tied", "model.biases", "model.norm", "model.block",
    "model.qk_norm", "model.positions", "model.learned_positions", "model.embedding_dim",
    "model.embedding_norm", "model.final_norm", "model.attention_sinks", "model.moe.experts",
    "model.moe.top_k", "model.moe.expert_ffn", "model.moe.shared_experts", "model.moe.shared_ffn",
    "model.moe.shared_gate", "model.moe.dense_layers", "model.moe.every", "model.moe.dense_at",
    "model.mla.q_rank", "model.mla.kv_rank", "model.mla.rope_dim", "model.mla.nope_dim", "model.mla.v_dim",
    "model.sliding_window.size", "model.sliding_window.every", "model.sliding_window.full_at",
    "model.sliding_window.chunked", "model.mtp_layers", "plan.seq", "plan.global_batch", "plan.micro_batch",
    "plan.gpus", "plan.tp", "plan.pp", "plan.dp", "plan.cp", "plan.ep", "plan.etp", "plan.vpp", "plan.sp",
    "plan.rank_order", "plan.zero", "plan.shard", "plan.reshard", "plan.split", "plan.schedule",
    "plan.recompute", "plan.recompute_modules", "plan.recompute_layers", "plan.attention", "plan.dtype",
    "plan.grad_dtype", "plan.optimizer", "plan.optimizer_dtype", "plan.cp_comm", "plan.dispatch",
    "plan.dispatch_once", "plan.capacity_factor", "plan.imbalance", "plan.tp_overlap", "plan.dp_overlap",
    "plan.ep_overlap", "plan.compile", "plan.fused_loss", "plan.loss_parallel", "plan.dropout");
// clang-format on

void add_titan_sharding(LaunchBuilder& out, const Layout& layout) {
  const Plan& plan = layout.plan;
  const Count shard = plan.zero == 0 ? 1 : plan.shard;
  const Count copies = exact_div(plan.dp * plan.cp, shard);
  const bool splits_model = plan.tp * plan.pp * plan.ep > 1;
  const std::string_view key = plan.zero == 0 ? "plan.zero" : "plan.shard";
  out.refuse_if(plan.zero == 1, "plan.zero", "it has no ZeRO-1: use 2 or 3");
  out.refuse_if(!divides(plan.cp, shard), key,
                "FSDP spans cp: use zero 2 or 3, and a shard that is a multiple of cp");
  // Without FSDP, it has neither replicas nor mixed precision beside another axis.
  out.refuse_if(shard == 1 && splits_model && (copies > 1 || plan.dtype != DType::fp32), key,
                "tp, pp and ep need FSDP over at least 2 GPUs: use zero 2 or 3 with dp x cp above 1");
  out.refuse_if(plan.dp * plan.cp > 1 && !plan.dp_overlap, "plan.dp_overlap", "it always overlaps");
  out.refuse_if(plan.rank_order != Plan{}.rank_order, "plan.rank_order", "use tp-cp-ep-dp-pp");
  out.flag("--parallelism.data_parallel_replicate_degree", copies);
  out.flag("--parallelism.data_parallel_shard_degree", ceil_div(shard, plan.cp));
  if (shard > 1)
    out.flag("--parallelism.fsdp_reshard_after_forward",
             sharding_of(layout).frees_after_forward ? "always" : "never");
}

void add_titan_tp_and_cp(LaunchBuilder& out, const Plan& plan) {
  out.flag("--parallelism.tensor_parallel_degree", plan.tp);
  if (plan.tp > 1) {
    out.refuse_if(!plan.sp, "plan.sp", "its tp always comes with sp");
    out.refuse_if(plan.tp_overlap && !plan.compile, "plan.tp_overlap", "it needs compile");
    out.flag_if(plan.tp_overlap, "--parallelism.enable_async_tensor_parallel");
    out.flag_if(!plan.loss_parallel, "--parallelism.disable_loss_parallel");
  }
  out.flag("--parallelism.context_parallel_degree", plan.cp);
  // The trainer never reads context_parallel_rotate_method.
  out.refuse_if(plan.cp > 1 && plan.cp_comm != CpComm::all_gather, "plan.cp_comm", "use all_gather");
}

/// Its own rule counts the embedding and the head as layers, so each chunk's modules are named.
void add_titan_chunks(LaunchBuilder& out, const Layout& layout) {
  const std::vector<Count> counts = layers_per_chunk(layout.model.layers, layout.plan);
  std::vector<std::string> chunks;
  bool any_empty = false;
  Count layer = 0;
  for (const Count layers : counts) {
    std::vector<std::string> modules;
    if (chunks.empty()) modules.emplace_back("tok_embeddings");
    for (Count i = 0; i < layers; ++i, ++layer) modules.push_back(fmt::format("layers.{}", layer));
    if (chunks.size() + 1 == counts.size()) modules.insert(modules.end(), {"norm", "output"});
    any_empty = any_empty || modules.empty();
    chunks.push_back(join(modules, ","));
  }
  out.refuse_if(any_empty, "plan.split", "a chunk is empty");
  out.flag_list("--parallelism.module_fqns_per_model_part", std::move(chunks));
}

void add_titan_pipeline(LaunchBuilder& out, const Layout& layout) {
  const Plan& plan = layout.plan;
  out.flag("--parallelism.pipeline_parallel_degree", plan.pp);
  if (plan.pp == 1) {
    out.refuse_if(plan.schedule != Schedule::one_f_one_b, "plan.schedule", "it needs pp above 1");
    return;
  }
  constexpr EnumMap<Schedule, std::string_view> single{{"1F1B", "GPipe", ""}};
  constexpr EnumMap<Schedule, std::string_view> looped{
      {"Interleaved1F1B", "LoopedBFS", "InterleavedZeroBubble"}};
  out.refuse_if(plan.schedule == Schedule::zero_bubble && plan.vpp == 1, "plan.schedule",
                "zero_bubble needs vpp above 1");
  out.flag("--parallelism.pipeline_parallel_schedule", (plan.vpp == 1 ? single : looped)[plan.schedule]);
  out.flag("--parallelism.pipeline_parallel_microbatch_size", plan.micro_batch);
  add_titan_chunks(out, layout);
}

void add_titan_experts(LaunchBuilder& out, const Plan& plan) {
  out.refuse_if(plan.etp != plan.tp && (plan.etp != 1 || plan.ep == 1), "plan.etp",
                "it is tp, or 1 where ep is above 1");
  out.refuse_if(plan.ep > 1 && plan.dispatch != Dispatch::all_to_all, "plan.dispatch", "use all_to_all");
  out.refuse_if(plan.ep > 1 && plan.ep_overlap, "plan.ep_overlap",
                "it comes only with DualPipeV, which is not modelled");
  out.refuse_if(plan.capacity_factor.has_value(), "plan.capacity_factor", "it has no such flag");
  out.refuse_if(plan.dtype == DType::fp8, "plan.dtype", "fp8 is exported only for dense models");
  if (plan.ep == 1) return;
  out.refuse_if(dispatches_once(plan) && plan.etp > 1, "plan.dispatch_once", "DeepEP needs etp=1");
  if (dispatches_once(plan)) out.warn("dispatch_once: only deepseek_v3 and llama4 read the deepep flag");
  out.flag("--parallelism.expert_parallel_degree", plan.ep);
  out.flag("--parallelism.expert_tensor_parallel_degree", plan.etp);
  out.flag("--parallelism.expert_parallel_comm_backend", dispatches_once(plan) ? "deepep" : "standard");
}

void add_titan_kernels(LaunchBuilder& out, const Layout& layout) {
  const Plan& plan = layout.plan;
  out.refuse_if(plan.dtype == DType::fp16, "plan.dtype", "use bf16, fp8 or fp32");
  out.refuse_if(layout.grad_dtype != DType::fp32, "plan.grad_dtype", "it reduces in fp32");
  out.refuse_if(plan.optimizer != Optimizer::adam, "plan.optimizer", "use adam");
  out.refuse_if(plan.optimizer_dtype != DType::fp32, "plan.optimizer_dtype", "use fp32");
  out.refuse_if(plan.attention != AttentionKernel::flash, "plan.attention", "no flag chooses the kernel");
  out.refuse_if(plan.fused_loss, "plan.fused_loss", "it has no such flag, though compile covers the loss");
  out.refuse_if(plan.dropout, "plan.dropout", "it has no such flag");
  out.refuse_if(plan.recompute_layers > 0, "plan.recompute_layers",
                "it cannot take the first layers of a chunk");
  out.flag("--training.mixed_precision_param", plan.dtype == DType::fp32 ? "float32" : "bfloat16");
  if (plan.dtype == DType::fp8) out.flag("--model.converters", "quantize.linear.float8");
  out.flag_if(plan.compile, "--compile.enable");
  out.flag("--activation_checkpoint.mode", name_of(plan.recompute));
  if (plan.recompute != Recompute::selective) return;
  out.refuse_if(plan.recompute_modules != EnumSet{Module::per_op}, "plan.recompute_modules", "use per_op");
  out.flag("--activation_checkpoint.selective_ac_option", "op");
}

}  // namespace

Launch torchtitan_launch(const Layout& layout, const Cluster& cluster) {
  const Model& model = layout.model;
  const Plan& plan = layout.plan;
  LaunchBuilder out("torchtitan", {"-m", "torchtitan.train"}, kTitanKeys, layout, cluster);
  out.ask_for(fmt::format(
      "--model.name and --model.flavor of a model with {} layers, hidden {}, {} heads and vocabulary {}",
      model.layers, model.hidden, model.heads, model.vocab));
  out.ask_for("--model.hf_assets_path, the data, the learning rate and the length of the run");
  out.warn(
      "the flags do not hold the model: without --model.name and --model.flavor, torchtitan trains its debug "
      "model");
  out.refuse_if(model.mtp_layers > 0, "model.mtp_layers", "it has no multi-token prediction: set it to 0");
  out.flag("--training.seq_len", plan.seq);
  out.flag("--training.global_batch_size", plan.global_batch);
  // A pipeline cuts the local batch into micro-batches; without one, local batches accumulate.
  out.flag("--training.local_batch_size",
           plan.pp > 1 ? exact_div(plan.global_batch, plan.dp) : plan.micro_batch);
  add_titan_sharding(out, layout);
  add_titan_tp_and_cp(out, plan);
  add_titan_pipeline(out, layout);
  if (model.moe) add_titan_experts(out, plan);
  add_titan_kernels(out, layout);
  return out.finish();
}

}  // namespace shardline
