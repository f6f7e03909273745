#include <algorithm>
#include <numeric>

#include <nlohmann/json.hpp>

#include "support/program.h"
#include "support/scenarios.h"

namespace shardline {

TEST_CASE("published steps are predicted as closely as they have been") {
  const auto runs = nlohmann::json::parse(file_content(SHARDLINE_ROOT "/tests/accuracy/published.json"));
  std::vector<double> errors;
  double within = 0;
  for (const nlohmann::json& run : runs) {
    const Estimate result = estimate(parse_scenario(run.dump()));
    const double ratio = result.step.seconds / run.at("measured").at("step_s").get<double>();
    errors.push_back(std::abs(ratio - 1));
    within += std::max(ratio, 1 / ratio) <= 1 + result.range.error ? 1 : 0;
  }
  const auto count = static_cast<double>(runs.size());
  REQUIRE(count >= 20);
  std::ranges::sort(errors);
  // Each ceiling is about a point above the figure of the shipped presets.
  CHECK(std::reduce(errors.begin(), errors.end()) / count < 0.185);
  CHECK(errors[errors.size() / 2] < 0.154);
  CHECK(within / count >= 0.7);  // four in five, less the chance of so small a sample
}

}  // namespace shardline
