#include "cli/scenario_options.h"

#include <algorithm>

#include "input/json.h"
#include "input/scenario.h"
#include "spec/keys.h"

namespace shardline {
namespace {

template <class T>
Option plan_option(const Key& key, const T& /*field*/) {
  Option option{.key = std::string(key.name), .help = std::string(key.help), .group = "Plan"};
  if constexpr (std::is_same_v<T, bool>) {
    option.kind = Option::Kind::toggle;
  } else if constexpr (NamedEnum<T>) {
    option.type = "NAME";
    option.help += ": " + join(names_of(T{}));
  } else if constexpr (!std::is_same_v<T, Count> && !std::is_same_v<T, double>) {
    option.type = "LIST";
  }
  return option;
}

template <class T>
Option plan_option(const Key& key, const std::optional<T>& /*field*/) {
  return plan_option(key, T{});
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
  visit_keys(plan, [&](const Key& key, const auto& field) { options.push_back(plan_option(key, field)); });
  return options;
}

Scenario scenario_from(const Arguments& arguments) {
  std::optional<Value> document;
  std::vector<Value> flags;
  for (const Option& option : scenario_options()) {
    const std::optional<Field> given = arguments.find(option.key);
    if (!given) continue;
    if (option.kind == Option::Kind::positional) {
      document = parse_json(read_text_file(given->value.text));
    } else {
      flags.push_back(given->value);
    }
  }
  return read_scenario(document, flags);
}

}  // namespace shardline
