#include <nlohmann/json.hpp>

#include "support/program.h"
#include "support/scenarios.h"

namespace shardline {

TEST_CASE("published steps are predicted as closely as they have been") {
  const auto runs = nlohmann::json::parse(file_content(SHARDLINE_ROOT "/tests/accuracy/published.json"));
  double errors = 0;
  double within = 0;
  for (const nlohmann::json& run : runs) {
    const Estimate result = estimate(parse_scenario(run.dump()));
    const double ratio = result.step.seconds / run.at("measured").at("step_s").get<double>();
    errors += std::abs(ratio - 1);
    within += std::max(ratio, 1 / ratio) <= 1 + result.range.error ? 1 : 0;
  }
  const auto count = static_cast<double>(runs.size());
  REQUIRE(count >= 20);
  CHECK(errors / count < 0.12);
  CHECK(within / count >= 0.8);
}

}  // namespace shardline
