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

TEST_CASE("the library's commands print what the program's do") {
  const std::string job =
      R"("model": "gpt2", "cluster": {"base": "h100"}, "gpus": 16, "seq": 512, "global_batch": 32)";
  const std::string file = R"({"model": "gpt2", "cluster": {"base": "h100"}})";
  const auto printed = [&](const std::string& command, const std::string& flags) {
    return run_program(command + " - --gpus 16 --seq 512 --global-batch 32 " + flags, file).out;
  };
  const v1::Report estimated = v1::report::estimate("{" + job + R"(, "tokens": "1B", "tp": 2, "sp": true})");
  CHECK(estimated.json() == printed("estimate", "--tokens 1B --tp 2 --sp --json"));
  CHECK(estimated.table_csv("ops") == printed("estimate", "--tokens 1B --tp 2 --sp --csv --table ops"));

  const v1::Report simulated = v1::report::simulate("{" + job + R"(, "faults": "rank3=0.5"})");
  CHECK(simulated.text() == printed("simulate", "--faults rank3=0.5"));
  CHECK(simulated.table_csv("matrix", "rank") == printed("simulate", "--faults rank3=0.5 --csv --by rank"));

  const v1::Report swept = v1::report::sweep("{" + job + R"(, "tp": [1, 2], "pp": 1, "cp": 1, "top": 2})");
  CHECK(swept.json() == printed("sweep", "--tp 1,2 --pp 1 --cp 1 --top 2 --json"));
  CHECK(swept.table_csv("plans") == printed("sweep", "--tp 1,2 --pp 1 --cp 1 --top 2 --csv"));
  CHECK(v1::estimate(swept.scenario(1)).step_seconds ==
        near(nlohmann::json::parse(swept.json())["plans"][1]["seconds"]));

  CHECK(v1::report::model(R"({"model": "gpt2"})").json() == run_program("model gpt2 --json").out);
  CHECK(v1::report::collective(R"({"op": "all_reduce", "bytes": 1e9, "ranks": 64})").json() ==
        run_program("collective all_reduce --bytes 1e9 --ranks 64 --json").out);
  CHECK(v1::report::einsum(R"({"expression": "ab,bc", "shapes": [[2, 3], [3, 4]]})").json() ==
        run_program("einsum ab,bc --shapes 2x3,3x4 --json").out);
}

TEST_CASE("a library call ends when its progress says so") {
  const v1::Progress stop = [](double /*done*/) { return false; };
  const std::string job =
      R"({"model": "gpt2", "cluster": "h100", "gpus": 16, "seq": 512, "global_batch": 32})";
  CHECK_THROWS_AS(v1::report::simulate(job, stop), v1::Stopped);
  CHECK(nlohmann::json::parse(v1::report::sweep(job, stop).json())["partial"] == true);
  CHECK_THROWS_AS(v1::report::einsum(R"({"expression": "ab,bc,cd", "shapes": "2x3,3x4,4x5"})", stop),
                  v1::Stopped);
}

TEST_CASE("the library refuses with its own error type") {
  CHECK_THROWS_WITH_AS(v1::estimate(R"({"clustr": "gpt2"})"),
                       R"(scenario:1: unknown key "clustr": did you mean "cluster"?)", v1::Error);
  CHECK_THROWS_AS(v1::sweep("{"), v1::Error);
  CHECK_THROWS_WITH_AS(v1::sweep("{}", 0), "sweep: top and threads must each be at least 1", v1::Error);
  CHECK_THROWS_WITH_AS(v1::report::model(R"({"modl": "gpt2"})"),
                       R"(unknown option "modl": did you mean "model"?)", v1::Error);
  CHECK_THROWS_WITH_AS(static_cast<void>(v1::report::model(R"({"model": "gpt2"})").html()),
                       "`model` has no page", v1::Error);
  CHECK(v1::version() == SHARDLINE_VERSION);
}

}  // namespace shardline
