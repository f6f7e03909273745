#include "input/megatron.h"

#include <algorithm>

#include "input/fields.h"
#include "input/megatron_model.h"
#include "input/megatron_pattern.h"
#include "input/specs.h"

namespace shardline {
namespace {

/// Sets the plan's keys one by one: from the command line if it has the key, and only otherwise from the
/// script.
class ScriptPlan {
 public:
  ScriptPlan(MegatronFlags& flags, const Field& typed, Scenario& scenario)
      : flags_(flags), typed_(typed), plan_(scenario.plan), model_(scenario.model) {
    read_keys(typed, plan_, Reading::changes, {"model", "cluster", "framework"});
  }

  void read() {
    sizes();
    pipeline();
    sharding();
    precision();
    recompute();
    kernels();
    if (model_.moe) experts();
  }

 private:
  [[nodiscard]] bool open(std::string_view key) const { return !peek(typed_, key); }

  /// Goes through the key table, so that its ranges hold for scripts too.
  void set(const std::string& key, const auto& value) {
    Value item = flag_value(key, fmt::format("{}", value));
    item.origin = std::make_shared<Origin>(Origin{fmt::format("{}: plan.{}", flags_.file(), key), ""});
    const Value object{.kind = Value::Kind::object, .items = {item}};
    read_keys({object, ""}, plan_, Reading::changes);
  }

  void sizes() {
    if (open("seq")) set("seq", flags_.required("seq-length", "--seq"));
    if (open("global_batch")) set("global_batch", flags_.required("global-batch-size", "--global-batch"));
    if (open("micro_batch")) set("micro_batch", flags_.required("micro-batch-size", "--micro-batch"));
    for (const auto& [key, flag] : {std::pair{"tp", "tensor-model-parallel-size"},
                                    {"pp", "pipeline-model-parallel-size"},
                                    {"cp", "context-parallel-size"},
                                    {"ep", "expert-model-parallel-size"},
                                    {"etp", "expert-tensor-parallel-size"}}) {
      if (open(key) && flags_.has(flag)) set(key, flags_.count(flag, 1));
    }
    if (open("gpus") && open("dp"))
      set("gpus", flags_.required("nproc-per-node", "--gpus") * flags_.count("nnodes", 1));
    if (open("sp")) plan_.sp = plan_.tp > 1 && flags_.has("sequence-parallel");
    if (open("rank_order") && flags_.has("use-tp-pp-dp-mapping")) set("rank_order", "tp-cp-ep-pp-dp");
  }

  void layout(const Field& field) {
    std::vector<Count> counts{0};
    const std::string pattern = expand_layer_pattern(field, "EtmL|");
    if (pattern.find('|', pattern.find('m')) != std::string::npos)
      flags_.warn("multi-token prediction is priced in the last chunk, not where the layout puts it");
    for (const char c : pattern) {
      if (c == '|') counts.emplace_back(0);
      if (c == 't') counts.back() += 1;
    }
    if (!divides(plan_.pp, count_of(counts)))
      field.refuse("{} chunks do not divide over pp={}", counts.size(), plan_.pp);
    if (open("vpp")) set("vpp", exact_div(count_of(counts), plan_.pp));
    plan_.split = {.layers = counts};
  }

  /// The layers of each stage, where the first or the last has a count of its own.
  void uneven_stages(Count first, Count last) {
    const Count others = plan_.pp - (first > 0 ? 1 : 0) - (last > 0 ? 1 : 0);
    const Count rest = model_.layers - first - last;
    if (rest < 0 || (others == 0 ? rest != 0 : !divides(others, rest)))
      refuse("{}: {} layers are left for {} middle stages: change the first or last count", flags_.file(),
             rest, others);
    std::vector<Count> stages(plan_.pp.index(), others == 0 ? Count(0) : exact_div(rest, others));
    if (first > 0) stages.front() = first;
    if (last > 0) stages.back() = last;
    plan_.split = {};
    for (Count chunk = 0; chunk < plan_.vpp; ++chunk) {
      for (const Count layers : stages) plan_.split.layers.push_back(share(layers, plan_.vpp));
    }
  }

  [[nodiscard]] Count share(Count layers, Count parts) const {
    if (!divides(parts, layers))
      refuse("{}: {} layers do not divide into {} pipeline chunks: change the sizes", flags_.file(), layers,
             parts);
    return exact_div(layers, parts);
  }

  void pipeline() {
    if (plan_.pp == 1) return;
    if (const auto field = open("split") ? flags_.find("pipeline-model-parallel-layout") : std::nullopt) {
      layout(*field);
      return;
    }
    const Count embedding = open("split") && flags_.has("account-for-embedding-in-pipeline-split") ? 1 : 0;
    const Count loss = open("split") && flags_.has("account-for-loss-in-pipeline-split") ? 1 : 0;
    const Count slots = model_.layers + embedding + loss;
    if (open("vpp")) {
      const Count per_chunk = flags_.count("num-layers-per-virtual-pipeline-stage", 0);
      if (per_chunk > 0 && !divides(plan_.pp * per_chunk, slots))
        refuse("{}: {} layers do not divide over pp={} in chunks of {}", flags_.file(), slots, plan_.pp,
               per_chunk);
      set("vpp", per_chunk > 0 ? exact_div(slots, plan_.pp * per_chunk)
                               : flags_.count("num-virtual-stages-per-pipeline-rank", 1));
    }
    if (!open("split")) return;
    const Count first = flags_.count("decoder-first-pipeline-num-layers", 0);
    const Count last = flags_.count("decoder-last-pipeline-num-layers", 0);
    if (first + last > 0) {
      if (slots != model_.layers)
        refuse("{}: --account-for-* and first or last layer counts exclude each other", flags_.file());
      uneven_stages(first, last);
    } else if (slots != model_.layers) {
      const Count chunks = plan_.pp * plan_.vpp;
      plan_.split.layers.assign(chunks.index(), share(slots, chunks));
      plan_.split.layers.front() -= embedding;
      plan_.split.layers.back() -= loss;
    }
  }

  void sharding() {
    if (open("zero")) {
      plan_.zero = flags_.has("use-distributed-optimizer") ? 1 : 0;
      if (flags_.has("use-torch-fsdp2")) plan_.zero = 3;
      if (flags_.has("use-megatron-fsdp") || flags_.has("use-custom-fsdp")) {
        set("zero",
            flags_.choice(
                "data-parallel-sharding-strategy", "3",
                {{"no_shard", "0"}, {"optim", "1"}, {"optim_grads", "2"}, {"optim_grads_params", "3"}}));
      }
    }
    if (open("reshard") && flags_.has("torch-fsdp2-no-reshard-after-forward")) plan_.reshard = false;
    const Count copies =
        open("shard") && plan_.zero > 0 ? flags_.count("num-distributed-optimizer-instances", 1) : 1;
    if (copies > 1) {
      const Count gpus = plan_.gpus > 0 ? plan_.gpus : plan_.dp * plan_.cp * plan_.tp * plan_.pp;
      const Count parts = plan_.tp * plan_.pp * copies;
      if (!divides(parts, gpus))
        refuse("{}: {} GPUs do not divide over tp x pp x {} optimizer instances", flags_.file(), gpus,
               copies);
      set("shard", exact_div(gpus, parts));
    }
    if (!open("dp_overlap")) return;
    plan_.dp_overlap = flags_.has("overlap-grad-reduce") || plan_.zero >= 2;
    if (plan_.zero == 1 && plan_.dp_overlap && !flags_.has("overlap-param-gather"))
      flags_.warn("the weights' all-gather is priced as overlapped, though --overlap-param-gather is absent");
  }

  void precision() {
    if (open("dtype")) {
      if (flags_.has("bf16") && flags_.has("fp16"))
        refuse("{}: keep one of --bf16 and --fp16", flags_.file());
      plan_.dtype = flags_.has("fp16") ? DType::fp16 : DType::fp32;
      if (flags_.has("bf16")) plan_.dtype = DType::bf16;
      if (flags_.has("fp8-format")) {
        if (plan_.dtype != DType::bf16)
          refuse("{}: --fp8-format is modelled only with --bf16", flags_.file());
        plan_.dtype = DType::fp8;
      }
    }
    if (open("grad_dtype")) plan_.grad_dtype = gradient_type();
    if (open("optimizer"))
      set("optimizer",
          flags_.choice("optimizer", "adam", {{"adam", "adam"}, {"sgd", "sgd"}, {"lion", "lion"}}));
    if (!open("optimizer_dtype")) return;
    set("optimizer_dtype", flags_.text("exp-avg-dtype", "fp32"));
    if (flags_.text("exp-avg-sq-dtype", "fp32") != name_of(plan_.optimizer_dtype))
      refuse("{}: moments of two types are not modelled: pass --optimizer-dtype", flags_.file());
  }

  DType gradient_type() {
    if (plan_.dtype == DType::fp32) return DType::fp32;
    if (plan_.dtype == DType::fp16)
      return flags_.has("accumulate-allreduce-grads-in-fp32") ? DType::fp32 : DType::fp16;
    if (flags_.has("grad-reduce-in-bf16")) return DType::bf16;
    return flags_.text("main-grads-dtype", "fp32") == "bf16" ? DType::bf16 : DType::fp32;
  }

  void recompute() {
    if (open("recompute"))
      set("recompute",
          flags_.has("recompute-activations") ? "selective" : flags_.text("recompute-granularity", "none"));
    if (plan_.recompute == Recompute::full && open("recompute_layers")) {
      const Count layers = flags_.count("recompute-num-layers", 1);
      if (flags_.choice("recompute-method", "", {{"uniform", ""}, {"block", "block"}}) == "block") {
        set("recompute_layers", layers);
      } else if (layers > 1) {
        flags_.warn(fmt::format("each layer is priced as recomputed alone, not in groups of {}", layers));
      }
    }
    if (plan_.recompute != Recompute::selective || !open("recompute_modules")) return;
    const std::optional<Field> modules = flags_.find("recompute-modules");
    if (!modules) return;
    constexpr auto names = name_list("core_attn", "layernorm", "moe_act", "mla_up_proj", "mlp", "moe");
    constexpr std::array meanings{Module::attention, Module::norm, Module::activation,
                                  Module::mla_up,    Module::mlp,  Module::moe};
    plan_.recompute_modules = {};
    for (const Value& item : read_list(*modules))
      plan_.recompute_modules.insert(meanings.at(read_choice(modules->member(item), names)));
  }

  void kernels() {
    if (open("attention")) {
      // Transformer Engine's fused attention takes no fp32.
      const std::string_view best = plan_.dtype == DType::fp32 ? "naive" : "flash";
      set("attention", flags_.choice("attention-backend", best,
                                     {{"auto", best},
                                      {"flash", "flash"},
                                      {"fused", "flash"},
                                      {"unfused", "naive"},
                                      {"local", "naive"}}));
    }
    if (open("cp_comm") && plan_.cp > 1)
      set("cp_comm",
          flags_.choice(
              "cp-comm-type", "ring",
              {{"p2p", "ring"}, {"a2a", "a2a"}, {"allgather", "all_gather"}, {"all_gather", "all_gather"}}));
    if (open("tp_overlap")) plan_.tp_overlap = flags_.has("tp-comm-overlap");
    if (open("fused_loss")) plan_.fused_loss = flags_.has("cross-entropy-loss-fusion");
    if (!open("dropout")) return;
    const bool on_scores = flags_.real("attention-dropout", 0.1) > 0;
    const bool on_residuals = flags_.real("hidden-dropout", 0.1) > 0;
    plan_.dropout = on_scores || on_residuals;
    if (on_scores != on_residuals) flags_.warn("only one of the two dropouts is on, but both are priced");
  }

  void experts() {
    if (!flags_.has("moe-grouped-gemm") && model_.moe && model_.moe->experts > plan_.ep)
      flags_.warn("a GPU's experts are priced as one grouped product, though --moe-grouped-gemm is absent");
    if (open("dispatch")) {
      set("dispatch",
          flags_.choice("moe-token-dispatcher-type", "all_gather",
                        {{"allgather", "all_gather"}, {"alltoall", "all_to_all"}, {"flex", "all_to_all"}}));
    }
    if (open("dispatch_once")) plan_.dispatch_once = flags_.text("moe-token-dispatcher-type", "") == "flex";
    if (open("ep_overlap")) plan_.ep_overlap = flags_.has("overlap-moe-expert-parallel-comm");
    if (!open("capacity_factor") || !flags_.has("moe-expert-capacity-factor")) return;
    set("capacity_factor", flags_.text("moe-expert-capacity-factor", ""));
    if (!flags_.has("moe-pad-expert-input-to-capacity"))
      flags_.warn("experts are priced as padded to their capacity, though the script only drops tokens");
  }

  MegatronFlags& flags_;
  const Field& typed_;
  Plan& plan_;
  const Model& model_;
};

bool script_unfuses(MegatronFlags& flags, const Model& model, Fusion fusion) {
  switch (fusion) {
    case Fusion::rope:
      return flags.has("no-rope-fusion") || (!flags.has("use-rotary-position-embeddings") &&
                                             flags.text("position-embedding-type", "") == "yarn");
    case Fusion::activation:
      // The fusion of a gated GELU goes with the biases.
      if (flags.has("quick-geglu")) return flags.has("disable-bias-linear");
      return model.gated && flags.has("no-bias-swiglu-fusion");
    case Fusion::softmax: return flags.has("no-masked-softmax-fusion");
    case Fusion::gradient_accumulation: return flags.has("no-gradient-accumulation-fusion");
    default: return false;
  }
}

EnumSet<Fusion> script_fusions(MegatronFlags& flags, const Scenario& scenario) {
  EnumSet<Fusion> kept;
  for (const Fusion fusion : all_of_enum<Fusion>()) {
    if (scenario.framework.fusions.contains(fusion) && !script_unfuses(flags, scenario.model, fusion))
      kept.insert(fusion);
  }
  return kept;
}

}  // namespace

ScriptScenario read_megatron(const TextFile& file, const std::vector<Value>& typed,
                             std::optional<Count> vocab) {
  const Value typed_object{.kind = Value::Kind::object, .items = typed};
  const Field command_line{typed_object, ""};
  MegatronFlags flags(file);

  Scenario scenario;
  const std::optional<Field> model = peek(command_line, "model");
  scenario.model = model ? read_model(*model) : megatron_model(flags, vocab);
  if (vocab) scenario.model.vocab = *vocab;
  const std::optional<Field> cluster = peek(command_line, "cluster");
  if (!cluster) refuse("a script names no cluster: pass --cluster (see `shardline list`)");
  scenario.cluster = read_cluster(*cluster);

  const std::optional<Field> framework = peek(command_line, "framework");
  scenario.framework = framework ? read_framework(*framework) : load_framework("megatron");
  scenario.framework.fusions = script_fusions(flags, scenario);
  if (!model && !vocab && flags.has("padded-vocab-size"))
    scenario.framework.vocab_multiple = 1;
  else if (const std::optional<Field> multiple = flags.find("make-vocab-size-divisible-by"))
    scenario.framework.vocab_multiple = read_count(*multiple, 1, 4096);
  if (flags.has("no-overlap-p2p-communication")) scenario.framework.overlaps_interleaved_sends = false;

  scenario.plan = scenario.framework.defaults;
  ScriptPlan(flags, command_line, scenario).read();
  ScriptNotes notes = flags.notes();
  const auto& ignored = notes.ignored_flags;
  if (!model && std::find(ignored.begin(), ignored.end(), "--num-query-groups") != ignored.end())
    notes.warnings.push_back(flags.file() +
                             ": Megatron ignores --num-query-groups without --group-query-attention");
  for (const std::string_view form : {"declare -n", "local -n", "$["}) {
    if (file.text.find(form) == std::string::npos) continue;
    notes.warnings.push_back(
        fmt::format("{}: `{}` is not followed, so check the values that it could set", flags.file(), form));
  }
  return {std::move(scenario), std::move(notes)};
}

}  // namespace shardline
