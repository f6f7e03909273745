#include "cli/command.h"

#include "syntax/scalars.h"

namespace shardline {

std::string Option::flag() const { return flag_value(key, "").origin->name; }

std::vector<Option> Command::all_options() const {
  std::vector<Option> all = options;
  all.push_back({Option::Kind::toggle, "json", "print one JSON object"});
  return all;
}

std::optional<Field> Arguments::find(std::string_view key) const {
  for (const Value& value : values) {
    if (value.key == key) return Field{value, value.key};
  }
  return {};
}

Field Arguments::at(std::string_view key) const {
  std::optional<Field> field = find(key);
  if (!field) refuse("{} is required", key);
  return *std::move(field);
}

std::string Arguments::text(std::string_view key, std::string_view otherwise) const {
  const std::optional<Field> field = find(key);
  return field ? field->value.text : std::string(otherwise);
}

bool Arguments::is_on(std::string_view key) const {
  const std::optional<Field> field = find(key);
  return field && read_bool(*field);
}

std::vector<Command> all_commands() {
  return {
      // clang-format off
      estimate_command(),
      sweep_command(),
      simulate_command(),
      export_command(),
      model_command(),
      collective_command(),
      locality_command(),
      einsum_command(),
      reuse_command(),
      validate_kernels_command(),
      validate_runs_command(),
      calibrate_command(),
      list_command(),
      schema_command(),
      completion_command(),
      // clang-format on
  };
}

std::optional<double> percentage_from(const Arguments& arguments, std::string_view key, double most_percent) {
  const std::optional<Field> given = arguments.find(key);
  if (!given) return {};
  Value percent = given->value;
  if (percent.text.ends_with('%')) percent.text.pop_back();
  return read_real({percent, given->path}, 0, most_percent) / 100;
}

}  // namespace shardline
