#include "launch/megatron/read.h"

#include <algorithm>

#include "input/specs.h"
#include "launch/megatron/read_model.h"
#include "launch/megatron/read_plan.h"
#include "syntax/scalars.h"

namespace shardline {
namespace {

bool script_unfuses(MegatronFlags& flags, const Model& model, Fusion fusion) {
  switch (fusion) {
    case Fusion::rope:
      if (model.indexer) return false;  // sparse attention must set the flag, and turns only a narrow slice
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
  read_script_plan({flags, command_line, scenario.model, scenario.plan});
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
