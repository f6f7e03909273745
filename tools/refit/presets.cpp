#include "presets.h"

#include <algorithm>
#include <deque>
#include <filesystem>

#include "input/specs.h"
#include "output/whole_file.h"
#include "presets/presets.h"
#include "syntax/json.h"
#include "syntax/object.h"

namespace shardline {
namespace {

struct Sibling {
  std::string_view name;
  std::string_view from;
  EnumSet<FitLevel> levels;
};

constexpr EnumSet<FitLevel> kEveryLevel{FitLevel::kernels, FitLevel::attention, FitLevel::nvlink,
                                        FitLevel::nic, FitLevel::step};
constexpr std::array kSiblings{Sibling{"h800", "h100", kEveryLevel},
                               Sibling{"h100-hbm2e", "h100", kEveryLevel},
                               Sibling{"a100-40gb", "a100-80gb", {FitLevel::kernels, FitLevel::attention}},
                               Sibling{"h200", "h100", {FitLevel::nic}},
                               Sibling{"b200", "h100", {FitLevel::nic}},
                               Sibling{"gb200", "h100", {FitLevel::nic}}};

std::string with_key(TextFile file, std::string_view key, double value) {
  std::string& text = file.text;
  const Value document = parse_json(file);
  const std::string number = fmt::format("{}", to_three_digits(value));
  const std::optional<Field> old = peek({document, ""}, key);
  if (!old) {
    const std::size_t end = text.find_last_not_of(" \n", text.rfind('}') - 1) + 1;
    return text.insert(end, fmt::format(",\n  \"{}\": {}", key, number));
  }
  std::size_t at = 0;
  for (std::uint32_t line = 1; line < old->value.line; ++line) at = text.find('\n', at) + 1;
  at = text.find_first_not_of(": ", text.find(':', text.find(fmt::format("\"{}\"", key), at)));
  return text.replace(at, text.find_first_of(",} \n", at) - at, number);
}

}  // namespace

// The linker takes this in place of the compiled-in presets, so that every reader sees the files as they are
// now.
std::span<const Preset> presets() {
  static std::deque<std::string> texts;
  static const std::vector<Preset> all = [] {
    const EnumMap<PresetKind, std::string> folders{{"models", "configs/clusters", "configs/frameworks"}};
    std::vector<Preset> found;
    for (const PresetKind kind : all_of_enum<PresetKind>()) {
      for (const auto& entry : std::filesystem::directory_iterator(SHARDLINE_ROOT "/" + folders[kind])) {
        if (entry.path().extension() != ".json") continue;
        const std::string& name = texts.emplace_back(entry.path().stem().string());
        found.push_back({kind, name, texts.emplace_back(read_text_file(entry.path().string()).text)});
      }
    }
    return found;
  }();
  return all;
}

void PresetSet::note_fitted(std::string_view folder, const std::string& name,
                            std::span<const Constant> constants) {
  for (const Constant& constant : constants)
    fitted[fmt::format("{}/configs/{}/{}.json", SHARDLINE_ROOT, folder, name)][constant.key] = constant.value;
}

PresetSet load_presets() {
  PresetSet set;
  for (const Preset& preset : presets()) {
    const std::string name(preset.name);
    if (preset.kind == PresetKind::cluster) set.clusters[name] = load_cluster(name);
    if (preset.kind == PresetKind::framework) set.frameworks[name] = load_framework(name);
  }
  return set;
}

void write_presets(const PresetSet& set) {
  for (const auto& [path, keys] : set.fitted) {
    TextFile file = read_text_file(path);
    for (const auto& [key, value] : keys) file.text = with_key(file, key, *value);
    write_whole_file(path, file.text, true);
  }
}

std::optional<std::string> sibling_of(std::string_view name, FitLevel level) {
  for (const Sibling& sibling : kSiblings) {
    if (sibling.name == name && sibling.levels.contains(level)) return std::string(sibling.from);
  }
  return {};
}

std::string constants_text(std::span<const Constant> constants) {
  std::vector<std::string> parts;
  for (const Constant& constant : constants)
    parts.push_back(fmt::format("{}={}", constant.key, to_three_digits(*constant.value)));
  return join(parts, " ");
}

}  // namespace shardline
