#include <nlohmann/json.hpp>

#include "base/format.h"
#include "support/program.h"

namespace shardline {
namespace {

using Json = nlohmann::json;

/// The listed ops of a scenario, as if an H100 had taken `factor` times as long as predicted.
Json made_up_op_run(double factor) {
  Json run = Json::parse(run_program("validate ops examples/llama3-70b.json --json").out);
  run["device"] = {{"platform", "cuda"}, {"name", "made up"}, {"processors", 132}, {"software", "none"}};
  for (Json& op : run["ops"]) {
    op["burst_seconds"] = factor * op["predicted_burst_seconds"].get<double>();
    op["sustained_seconds"] = factor * op["predicted_sustained_seconds"].get<double>();
  }
  return run;
}

double calibrated_step(const Json& run) {
  const Scratch scratch;
  REQUIRE(run_program("calibrate - --cluster h100 --output " + scratch.path("fit.json"), run.dump()).status ==
          0);
  return Json::parse(
      run_program("estimate examples/llama3-70b.json --json --cluster " + scratch.path("fit.json"))
          .out)["step"]["seconds"];
}

}  // namespace

TEST_CASE("a scenario's ops have one GPU's shapes, and their shares of the step") {
  const Json run = Json::parse(
      run_program(
          "validate ops --model llama3-8b --cluster h100 --gpus 2 --tp 2 --seq 4096 --global-batch 8 --json")
          .out);
  const auto op_named = [&](const std::string& name) {
    const auto found =
        std::ranges::find(run["ops"], name, [](const Json& op) { return op["name"].get<std::string>(); });
    REQUIRE(found != run["ops"].end());
    return *found;
  };
  const Json up = op_named("mlp_up.forward");  // gate and up together, halved by tp
  CHECK(Json::array({up["m"], up["n"], up["k"], up["layout"]}).dump() == R"([4096,14336,4096,"forward"])");
  CHECK(op_named("mlp_down.backward")["n"] == 14336 / 2);
  CHECK(op_named("mlp_down.backward")["layout"] == "input_gradient");
  CHECK(op_named("mlp_down.wgrad")["layout"] == "weight_gradient");
  CHECK(op_named("flash_attention.forward")["heads"] == 16);
  CHECK(op_named("flash_attention.forward")["kv_heads"] == 4);
  CHECK(op_named("norm.backward")["width"] == 4096);
  CHECK(op_named("tp.all_reduce")["bytes"] == 2 * 4096 * 4096);
  CHECK(run["layers"]["model"]["ffn"] == 14336 / 2);

  const Json estimated = Json::parse(
      run_program(
          "estimate --model llama3-8b --cluster h100 --gpus 2 --tp 2 --seq 4096 --global-batch 8 --json")
          .out);
  for (const Json& op : estimated["stages"][0]["ops"]) {
    if (op["name"] == "layer.mlp_up.forward")
      CHECK(up["share"] == near(op["seconds"].get<double>() / estimated["step"]["seconds"].get<double>()));
  }
}

TEST_CASE("errors are weighted by the ops' shares") {
  Json run = made_up_op_run(1);
  run["ops"][0]["sustained_seconds"] = 2 * run["ops"][0]["sustained_seconds"].get<double>();
  const Outcome outcome = run_program("validate ops --from - --json", run.dump());
  const Json report = Json::parse(outcome.out);
  CHECK(report["ops"][0]["relative_error"] == near(-0.5));
  CHECK(report["weighted_error"] ==
        near(0.5 * run["ops"][0]["share"].get<double>() / report["measured_share"].get<double>()));
  CHECK(run_program("validate ops --from - --json", outcome.out).out == outcome.out);
  CHECK(run_program("validate ops --from - --tolerance 1%", run.dump()).status == 1);
  CHECK(run_program("validate ops --from - --tolerance 20%", run.dump()).status == 0);
  check_holds(run_program("validate ops --from - --cluster b200", run.dump()).err, {"same GPU?"});
  check_holds(run_program("validate ops --from - --tp 2", run.dump()).err, {"drop the tp"});
}

TEST_CASE("ops that equal a preset leave its steps alone, and slower ones slow them") {
  const double before =
      Json::parse(run_program("estimate examples/llama3-70b.json --json").out)["step"]["seconds"];
  CHECK(calibrated_step(made_up_op_run(1)) == near(before, 0.02));
  CHECK(calibrated_step(made_up_op_run(1.25)) == near(1.25 * before, 0.06));
}

TEST_CASE("a CPU's times are neither compared with a GPU's nor fitted") {
  Json run = made_up_op_run(1);
  run["device"]["platform"] = "cpu";
  const std::string json = run_program("validate ops --from - --json", run.dump()).out;
  CHECK(json.find("predicted_sustained") == std::string::npos);
  CHECK(json.find("predicted_seconds") == std::string::npos);
  check_holds(run_program("validate ops --from -", run.dump()).out, {"Measured on a CPU", "CPU sustained"});
  check_holds(run_program("calibrate - --cluster h100", run.dump()).err, {"timed on a CPU"});
}

}  // namespace shardline
