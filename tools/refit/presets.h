#pragma once

#include <map>

#include "calibrate/sample.h"

namespace shardline {

/// The clusters and frameworks of configs/, as the fit changes them.
struct PresetSet {
  std::map<std::string, Cluster> clusters;
  std::map<std::string, Framework> frameworks;
  std::map<std::string, std::map<std::string_view, const double*>> fitted;  ///< by file, then by key

  void note_fitted(std::string_view folder, const std::string& name, std::span<const Constant> constants);
};

PresetSet load_presets();

/// Rewrites the fitted keys, and leaves every other byte of each file as it is.
void write_presets(const PresetSet& set);

/// The preset whose constants of this level `name` takes, or nothing.
std::optional<std::string> sibling_of(std::string_view name, FitLevel level);

std::string constants_text(std::span<const Constant> constants);

}  // namespace shardline
