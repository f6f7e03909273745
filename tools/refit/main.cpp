// Refits the presets in configs/ to a folder of measurements; docs/calibration.md has the method.

#include <algorithm>
#include <cstdio>

#include "base/format.h"
#include "runs.h"
#include "timings.h"

namespace shardline {
namespace {

void refit(std::vector<std::string> words) {
  const bool write = std::erase(words, "--write") > 0;
  const bool rows = std::erase(words, "--rows") > 0;
  const bool validate = std::erase(words, "--cross-validate") > 0;
  if (words.size() != 1 || words.front().starts_with('-'))
    refuse("usage: scripts/refit DATA_FOLDER [--write] [--rows] [--cross-validate]");

  PresetSet set = load_presets();
  LinkedRuns runs = load_runs(words.front(), set);
  refit_timings(words.front(), set);
  const std::string left_out = validate ? cross_validate(runs, set) : "";
  refit_steps(runs, set);
  refit_allocators(runs, set);
  if (rows) print_rows(runs);
  if (validate) fmt::print("\n{}", left_out);
  if (write) write_presets(set);
}

}  // namespace
}  // namespace shardline

int main(int argc, char** argv) {
  try {
    shardline::refit({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    static_cast<void>(std::fprintf(stderr, "refit: %s\n", error.what()));
    return 1;
  }
  return 0;
}
