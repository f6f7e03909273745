#include "input/specs.h"

#include <filesystem>

#include "base/text.h"
#include "input/fields.h"
#include "input/huggingface/huggingface.h"
#include "presets/presets.h"
#include "syntax/json.h"

namespace shardline {
namespace {

constexpr int kMaxBases = 16;

/// The text that a preset's name or a path stands for. A preset wins over a file of the same name.
TextFile resolve(const Field& field, PresetKind kind) {
  const std::string name = read_string(field);
  const std::string wanted = canonical_key(name);
  std::vector<std::string_view> known;
  for (const Preset& preset : presets()) {
    if (preset.kind != kind) continue;
    if (canonical_key(preset.name) == wanted)
      return {fmt::format("preset {}", preset.name), "", std::string(preset.json)};
    known.push_back(preset.name);
  }
  if (name == "-") return read_text_file(name);
  const std::filesystem::path path = std::filesystem::path(field.value.origin->folder) / name;
  std::error_code ignored;
  if (!name.empty() && std::filesystem::exists(path, ignored)) {
    const bool checkpoint = kind == PresetKind::model && std::filesystem::is_directory(path, ignored);
    return read_text_file((checkpoint ? path / "config.json" : path).string());
  }
  if (name.find('/') != std::string::npos || wanted.ends_with(".json")) {
    field.refuse("there is no file {}", in_quotes(path.string()));
  }
  field.refuse("{} is neither a {} preset nor a file: {}", field.shown(), name_of(kind),
               suggestion(name, known));
}

void read_object(const Field& field, Model& model, Reading reading) {
  if (reading == Reading::whole && (peek(field, "model_type") || peek(field, "hidden_size"))) {
    model = read_huggingface(field);
  } else {
    read_keys(field, model, reading, {"base", "about", "$schema"});
  }
}

void read_object(const Field& field, Cluster& cluster, Reading reading) {
  read_keys(field, cluster, reading, {"base", "about", "$schema"});
}

void read_object(const Field& field, Framework& framework, Reading reading) {
  const Object object = read_keys(field, framework, reading, {"base", "about", "$schema", "defaults"});
  if (const std::optional<Field> defaults = object.find("defaults"))
    read_keys(*defaults, framework.defaults, Reading::changes);
}

template <class Spec>
void read_spec(const Field& field, PresetKind kind, Spec& spec, std::vector<std::string> files = {},
               int depth = 0) {
  if (depth > kMaxBases) field.refuse("the chain of bases is longer than {}", kMaxBases);
  if (field.value.kind != Value::Kind::object) {
    const TextFile file = resolve(field, kind);
    for (const std::string& earlier : files) {
      std::error_code not_a_file;
      if (std::filesystem::equivalent(earlier, file.name, not_a_file))
        field.refuse("{} is among its own bases: a file cannot name itself", in_quotes(file.name));
    }
    files.push_back(file.name);
    const Value document = parse_json(file);
    const Field whole{document, std::string(name_of(kind))};
    if (document.kind != Value::Kind::object) whole.refuse("an object is expected, not {}", whole.shown());
    read_spec(whole, kind, spec, std::move(files), depth);
    return;
  }
  const std::optional<Field> base = peek(field, "base");
  if (base) {
    read_spec(*base, kind, spec, std::move(files), depth + 1);
    if (!spec.name.empty() && !spec.name.ends_with(" (changed)")) spec.name += " (changed)";
  }
  read_object(field, spec, base ? Reading::changes : Reading::whole);
}

template <class Spec>
Spec read_named(const Field& field, PresetKind kind) {
  Spec spec;
  read_spec(field, kind, spec);
  if (spec.name.empty()) spec.name = fmt::format("custom {}", name_of(kind));
  return spec;
}

}  // namespace

Model read_model(const Field& field) { return completed(read_named<Model>(field, PresetKind::model)); }

Cluster read_cluster(const Field& field) {
  auto cluster = read_named<Cluster>(field, PresetKind::cluster);
  check_cluster(cluster);
  return cluster;
}

Framework read_framework(const Field& field) { return read_named<Framework>(field, PresetKind::framework); }

Model load_model(const std::string& name) { return read_model({flag_value("model", name), "model"}); }
Cluster load_cluster(const std::string& name) {
  return read_cluster({flag_value("cluster", name), "cluster"});
}
Framework load_framework(const std::string& name) {
  return read_framework({flag_value("framework", name), "framework"});
}

}  // namespace shardline
