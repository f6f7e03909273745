#include <future>
#include <nlohmann/json.hpp>

#include "shardline/shardline.h"
#include "support/program.h"

namespace shardline {

TEST_CASE("the library's estimate is the program's") {
  const std::string scenario = file_content(SHARDLINE_ROOT "/examples/llama3-70b.json");
  std::future<v1::Estimate> beside = std::async(std::launch::async, [&] { return v1::estimate(scenario); });
  const v1::Estimate answer = v1::estimate(scenario);
  const std::string printed = run_program("estimate - --json", scenario).out;
  CHECK(answer.json == printed);
  CHECK(beside.get().json == printed);

  const auto json = nlohmann::json::parse(printed);
  CHECK(answer.parameters == 70'553'706'496);  // transformers' count
  CHECK(answer.fits == json["fits"]);
  CHECK(answer.usable_bytes == json["usable_bytes"]);
  CHECK(answer.usable_bytes - answer.reserved_bytes == json["headroom_bytes"]);
  CHECK(answer.max_micro_batch == json["max_micro_batch"]);
  CHECK(answer.step_seconds == near(json["step"]["seconds"], 1e-5));
  CHECK(answer.tokens_per_second == near(512 * 8192 / answer.step_seconds));
  CHECK(answer.mfu == near(json["step"]["mfu"], 1e-5));
  CHECK(answer.warnings == json["warnings"].get<std::vector<std::string>>());
}

TEST_CASE("the library's sweep gives the program's plans, as scenarios") {
  const std::string open =
      R"({"model": "gpt2", "cluster": "h100", "plan": {"gpus": 4, "seq": 512, "global_batch": 8}})";
  const std::vector<std::string> plans = v1::sweep(open, 3, 2);
  const auto printed = nlohmann::json::parse(run_program("sweep - --top 3 --json", open).out)["plans"];
  REQUIRE(plans.size() == 3);
  for (std::size_t i = 0; i < plans.size(); ++i)
    CHECK(v1::estimate(plans[i]).step_seconds == near(printed[i]["seconds"], 1e-5));
  CHECK(
      v1::sweep(
          R"({"model": "llama3-70b", "cluster": "h100", "plan": {"gpus": 1, "seq": 512, "global_batch": 1}})")
          .empty());
}

TEST_CASE("the library refuses with its own error type") {
  CHECK_THROWS_WITH_AS(v1::estimate(R"({"clustr": "gpt2"})"),
                       R"(scenario:1: unknown key "clustr": did you mean "cluster"?)", v1::Error);
  CHECK_THROWS_AS(v1::sweep("{"), v1::Error);
  CHECK_THROWS_WITH_AS(v1::sweep("{}", 0), "sweep: top and threads must each be at least 1", v1::Error);
  CHECK(v1::version() == SHARDLINE_VERSION);
}

}  // namespace shardline
