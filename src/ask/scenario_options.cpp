#include "ask/scenario_options.h"

#include <algorithm>

#include "base/text.h"
#include "input/fields.h"
#include "input/scenario.h"
#include "input/specs.h"
#include "spec/keys.h"
#include "syntax/json.h"
#include "syntax/scalars.h"

namespace shardline {
namespace {

template <class T>
Option key_option(const Key& key, const T& /*field*/) {
  Option option{.key = std::string(key.name), .help = std::string(key.help), .group = "Plan"};
  if constexpr (std::is_same_v<T, bool>) {
    option.kind = Option::Kind::toggle;
  } else if constexpr (NamedEnum<T>) {
    option = one_of<T>(std::move(option));
    option.type = "NAME";
    option.help += ": " + join(names_of(T{}));
  } else if constexpr (!std::is_same_v<T, Count> && !std::is_same_v<T, double>) {
    option.type = "LIST";
  }
  return option;
}

template <class T>
Option key_option(const Key& key, const std::optional<T>& /*field*/) {
  return key_option(key, T{});
}

}  // namespace

std::vector<Option> scenario_options() {
  std::vector<Option> options{
      {Option::Kind::positional, "scenario", "a JSON scenario, or - for standard input; flags win over it",
       "FILE"},
      {Option::Kind::value, "model", "a preset or a model file", "NAME|FILE"},
      {Option::Kind::value, "cluster", "a preset or a cluster file", "NAME|FILE"},
      {Option::Kind::value, "framework", "a preset or a framework file (megatron)", "NAME|FILE"}};
  const Plan plan;
  visit_keys(plan, [&](const Key& key, const auto& field) { options.push_back(key_option(key, field)); });
  return options;
}

std::vector<Value> scenario_flags(const Arguments& arguments) {
  std::vector<Value> flags;
  for (const Option& option : scenario_options()) {
    const std::optional<Field> given = arguments.find(option.key);
    if (given && option.kind != Option::Kind::positional) flags.push_back(given->value);
  }
  return flags;
}

Scenario scenario_from(const Arguments& arguments) {
  std::optional<Value> document;
  if (const std::optional<Field> given = arguments.find("scenario")) document = document_from(*given);
  return read_scenario(document, scenario_flags(arguments));
}

Cluster cluster_from(const Arguments& arguments) {
  const std::optional<Field> given = arguments.find("cluster");
  return given ? read_cluster(*given) : load_cluster("h100");
}

std::vector<Option> network_options() {
  std::vector<Option> options;
  const Cluster cluster;
  visit_network_keys(cluster, [&](const Key& key, const auto& field) {
    options.push_back(key_option(key, field));
    options.back().group = "Network";
  });
  return options;
}

void apply_network_flags(const Arguments& arguments, Cluster& cluster) {
  visit_network_keys(cluster, [&](const Key& key, auto& field) {
    if (const std::optional<Field> given = arguments.find(key.name)) read_field(*given, key, field);
  });
  if (arguments.find("placement") && !arguments.find("nodes")) cluster.fabric.nodes.clear();
  if (arguments.find("nodes") && !arguments.find("placement")) cluster.fabric.placement = NodeChoice::packed;
  check_cluster(cluster);
}

std::vector<Option> script_options() {
  return {{Option::Kind::value, "megatron", "a Megatron-LM launch script, or - for standard input; never run",
           "FILE"},
          {Option::Kind::value, "vocab", "the vocabulary, where the script leaves it to a tokenizer"}};
}

ScriptScenario script_or_scenario_from(const Arguments& arguments) {
  const std::optional<Field> script = arguments.find("megatron");
  const std::optional<Field> vocab = arguments.find("vocab");
  if (!script) {
    if (vocab) refuse("--vocab goes with --megatron: elsewhere, set vocab in the model");
    return {scenario_from(arguments), {}};
  }
  if (arguments.find("scenario")) refuse("--megatron takes the place of a scenario file: give one of them");
  std::optional<Count> size;
  if (vocab) size = read_count(*vocab, 1, static_cast<std::int64_t>(kMaxWidth));
  return read_megatron(read_text_file(script->value.text, kMaxScriptBytes), scenario_flags(arguments), size);
}

std::vector<std::string> with_ignored_flags(const ScriptNotes& notes, std::vector<std::string> warnings) {
  if (!notes.ignored_flags.empty())
    warnings.insert(warnings.begin(), "flags that were ignored: " + join(notes.ignored_flags, " "));
  return warnings;
}

}  // namespace shardline
