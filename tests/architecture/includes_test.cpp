#include <algorithm>
#include <filesystem>
#include <sstream>

#include "support/program.h"

namespace shardline {
namespace {

/// A folder of src/ includes only itself and those before it, so there is no cycle.
constexpr auto kLayers = std::to_array<std::string_view>(
    {"base",     "spec",   "presets", "parallel", "rules",    "graph",     "kernels", "traffic",
     "roofline", "memory", "network", "schedule", "estimate", "sweep",     "fabric",  "simulate",
     "packing",  "reuse",  "einsum",  "locality", "validate", "calibrate", "syntax",  "output",
     "input",    "launch", "report",  "ask",      "api",      "cli",       "bench"});

std::ptrdiff_t layer_of(std::string_view folder) {
  return std::ranges::find(kLayers, folder) - kLayers.begin();
}

/// The top folders that a source file's quoted includes name.
std::vector<std::string> included_folders(const std::filesystem::path& file) {
  constexpr std::string_view directive = "#include \"";
  std::vector<std::string> folders;
  std::istringstream text(file_content(file));
  for (std::string line; std::getline(text, line);) {
    if (line.starts_with(directive) && line.find('/') != std::string::npos)
      folders.push_back(line.substr(directive.size(), line.find('/') - directive.size()));
  }
  return folders;
}

}  // namespace

TEST_CASE("each folder includes only the layers below it") {
  const std::filesystem::path root = SHARDLINE_ROOT "/src";
  int includes = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
    if (!entry.is_regular_file()) continue;
    const std::string own = *entry.path().lexically_relative(root).begin();
    CAPTURE(entry.path().string());
    REQUIRE(layer_of(own) < std::ssize(kLayers));
    for (const std::string& folder : included_folders(entry.path())) {
      if (folder == "shardline") continue;  // the public header
      CAPTURE(folder);
      CHECK(layer_of(folder) <= layer_of(own));
      ++includes;
    }
  }
  CHECK(includes > 500);
}

}  // namespace shardline
