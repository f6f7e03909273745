#include "launch/megatron/read_plan.h"

#include "input/fields.h"
#include "launch/megatron/read_pipeline.h"

namespace shardline {
namespace {

void read_script_sizes(const ScriptPlan& script) {
  if (script.open("seq")) script.set("seq", script.flags.required("seq-length", "--seq"));
  if (script.open("global_batch"))
    script.set("global_batch", script.flags.required("global-batch-size", "--global-batch"));
  if (script.open("micro_batch"))
    script.set("micro_batch", script.flags.required("micro-batch-size", "--micro-batch"));
  for (const auto& [key, flag] : {std::pair{"tp", "tensor-model-parallel-size"},
                                  {"pp", "pipeline-model-parallel-size"},
                                  {"cp", "context-parallel-size"},
                                  {"ep", "expert-model-parallel-size"},
                                  {"etp", "expert-tensor-parallel-size"}}) {
    if (script.open(key) && script.flags.has(flag)) script.set(key, script.flags.count(flag, 1));
  }
  if (script.open("gpus") && script.open("dp"))
    script.set("gpus", script.flags.required("nproc-per-node", "--gpus") * script.flags.count("nnodes", 1));
  if (script.open("sp")) script.plan.sp = script.plan.tp > 1 && script.flags.has("sequence-parallel");
  if (script.open("rank_order") && script.flags.has("use-tp-pp-dp-mapping"))
    script.set("rank_order", "tp-cp-ep-pp-dp");
}

void read_script_sharding(const ScriptPlan& script) {
  if (script.open("zero")) {
    script.plan.zero = script.flags.has("use-distributed-optimizer") ? 1 : 0;
    if (script.flags.has("use-torch-fsdp2")) script.plan.zero = 3;
    if (script.flags.has("use-megatron-fsdp") || script.flags.has("use-custom-fsdp")) {
      script.set("zero",
                 script.flags.choice(
                     "data-parallel-sharding-strategy", "3",
                     {{"no_shard", "0"}, {"optim", "1"}, {"optim_grads", "2"}, {"optim_grads_params", "3"}}));
    }
  }
  if (script.open("reshard") && script.flags.has("torch-fsdp2-no-reshard-after-forward"))
    script.plan.reshard = false;
  const Count copies = script.open("shard") && script.plan.zero > 0
                           ? script.flags.count("num-distributed-optimizer-instances", 1)
                           : 1;
  if (copies > 1) {
    const Count gpus = script.plan.gpus > 0
                           ? script.plan.gpus
                           : script.plan.dp * script.plan.cp * script.plan.tp * script.plan.pp;
    const Count parts = script.plan.tp * script.plan.pp * copies;
    if (!divides(parts, gpus))
      refuse("{}: {} GPUs do not divide over tp x pp x {} optimizer instances", script.flags.file(), gpus,
             copies);
    script.set("shard", exact_div(gpus, parts));
  }
  if (!script.open("dp_overlap")) return;
  script.plan.dp_overlap = script.flags.has("overlap-grad-reduce") || script.plan.zero >= 2;
  if (script.plan.zero == 1 && script.plan.dp_overlap && !script.flags.has("overlap-param-gather"))
    script.flags.warn(
        "the weights' all-gather is priced as overlapped, though --overlap-param-gather is absent");
}

DType script_gradient_type(const ScriptPlan& script) {
  if (script.plan.dtype == DType::fp32) return DType::fp32;
  if (script.plan.dtype == DType::fp16)
    return script.flags.has("accumulate-allreduce-grads-in-fp32") ? DType::fp32 : DType::fp16;
  if (script.flags.has("grad-reduce-in-bf16")) return DType::bf16;
  return script.flags.text("main-grads-dtype", "fp32") == "bf16" ? DType::bf16 : DType::fp32;
}

void read_script_precision(const ScriptPlan& script) {
  if (script.open("dtype")) {
    if (script.flags.has("bf16") && script.flags.has("fp16"))
      refuse("{}: keep one of --bf16 and --fp16", script.flags.file());
    script.plan.dtype = script.flags.has("fp16") ? DType::fp16 : DType::fp32;
    if (script.flags.has("bf16")) script.plan.dtype = DType::bf16;
    if (script.flags.has("fp8-format")) {
      if (script.plan.dtype != DType::bf16)
        refuse("{}: --fp8-format is modelled only with --bf16", script.flags.file());
      script.plan.dtype = DType::fp8;
    }
  }
  if (script.open("grad_dtype")) script.plan.grad_dtype = script_gradient_type(script);
  if (script.open("optimizer"))
    script.set("optimizer", script.flags.choice("optimizer", "adam",
                                                {{"adam", "adam"}, {"sgd", "sgd"}, {"lion", "lion"}}));
  if (!script.open("optimizer_dtype")) return;
  script.set("optimizer_dtype", script.flags.text("exp-avg-dtype", "fp32"));
  if (script.flags.text("exp-avg-sq-dtype", "fp32") != name_of(script.plan.optimizer_dtype))
    refuse("{}: moments of two types are not modelled: pass --optimizer-dtype", script.flags.file());
}

void read_script_recompute(const ScriptPlan& script) {
  if (script.open("recompute"))
    script.set("recompute", script.flags.has("recompute-activations")
                                ? "selective"
                                : script.flags.text("recompute-granularity", "none"));
  if (script.plan.recompute == Recompute::full && script.open("recompute_layers")) {
    const Count layers = script.flags.count("recompute-num-layers", 1);
    if (script.flags.choice("recompute-method", "", {{"uniform", ""}, {"block", "block"}}) == "block") {
      script.set("recompute_layers", layers);
    } else if (layers > 1) {
      script.flags.warn(fmt::format("each layer is priced as recomputed alone, not in groups of {}", layers));
    }
  }
  if (script.plan.recompute != Recompute::selective || !script.open("recompute_modules")) return;
  const std::optional<Field> modules = script.flags.find("recompute-modules");
  if (!modules) return;
  constexpr auto names = name_list("core_attn", "layernorm", "moe_act", "mla_up_proj", "mlp", "moe");
  constexpr std::array meanings{Module::attention, Module::norm, Module::activation,
                                Module::mla_up,    Module::mlp,  Module::moe};
  script.plan.recompute_modules = {};
  for (const Value& item : read_list(*modules))
    script.plan.recompute_modules.insert(meanings.at(read_choice(modules->member(item), names)));
}

void read_script_kernels(const ScriptPlan& script) {
  if (script.open("attention")) {
    // Transformer Engine's fused attention takes no fp32.
    const std::string_view best = script.plan.dtype == DType::fp32 ? "naive" : "flash";
    script.set("attention", script.flags.choice("attention-backend", best,
                                                {{"auto", best},
                                                 {"flash", "flash"},
                                                 {"fused", "flash"},
                                                 {"unfused", "naive"},
                                                 {"local", "naive"}}));
  }
  if (script.open("cp_comm") && script.plan.cp > 1)
    script.set(
        "cp_comm",
        script.flags.choice(
            "cp-comm-type", "ring",
            {{"p2p", "ring"}, {"a2a", "a2a"}, {"allgather", "all_gather"}, {"all_gather", "all_gather"}}));
  if (script.open("tp_overlap")) script.plan.tp_overlap = script.flags.has("tp-comm-overlap");
  if (script.open("fused_loss")) script.plan.fused_loss = script.flags.has("cross-entropy-loss-fusion");
  if (!script.open("dropout")) return;
  const bool on_scores = script.flags.real("attention-dropout", 0.1) > 0;
  const bool on_residuals = script.flags.real("hidden-dropout", 0.1) > 0;
  script.plan.dropout = on_scores || on_residuals;
  if (on_scores != on_residuals) script.flags.warn("only one of the two dropouts is on, but both are priced");
}

void read_script_experts(const ScriptPlan& script) {
  if (!script.flags.has("moe-grouped-gemm") && script.model.moe && script.model.moe->experts > script.plan.ep)
    script.flags.warn(
        "a GPU's experts are priced as one grouped product, though --moe-grouped-gemm is absent");
  if (script.open("dispatch")) {
    script.set("dispatch",
               script.flags.choice(
                   "moe-token-dispatcher-type", "all_gather",
                   {{"allgather", "all_gather"}, {"alltoall", "all_to_all"}, {"flex", "all_to_all"}}));
  }
  if (script.open("dispatch_once"))
    script.plan.dispatch_once = script.flags.text("moe-token-dispatcher-type", "") == "flex";
  if (script.open("ep_overlap"))
    script.plan.ep_overlap = script.flags.has("overlap-moe-expert-parallel-comm");
  if (!script.open("capacity_factor") || !script.flags.has("moe-expert-capacity-factor")) return;
  script.set("capacity_factor", script.flags.text("moe-expert-capacity-factor", ""));
  if (!script.flags.has("moe-pad-expert-input-to-capacity"))
    script.flags.warn("experts are priced as padded to their capacity, though the script only drops tokens");
}

}  // namespace

void ScriptPlan::set(const std::string& key, std::string_view text) const {
  Value item = flag_value(key, std::string(text));
  item.origin = std::make_shared<Origin>(Origin{fmt::format("{}: plan.{}", flags.file(), key), ""});
  const Value object{.kind = Value::Kind::object, .items = {item}};
  read_keys({object, ""}, plan, Reading::changes);
}

void read_script_plan(const ScriptPlan& script) {
  read_keys(script.typed, script.plan, Reading::changes, {"model", "cluster", "framework"});
  read_script_sizes(script);
  read_script_pipeline(script);
  read_script_sharding(script);
  read_script_precision(script);
  read_script_recompute(script);
  read_script_kernels(script);
  if (script.model.moe) read_script_experts(script);
}

}  // namespace shardline
