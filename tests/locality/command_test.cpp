#include <nlohmann/json.hpp>

#include "support/program.h"

namespace shardline {
namespace {

nlohmann::json ask_locality(const std::string& arguments) {
  const Outcome run = run_program("locality " + arguments + " --json");
  REQUIRE_MESSAGE(run.status == 0, run.err);
  return nlohmann::json::parse(run.out);
}

}  // namespace

TEST_CASE("locality gives the figures of a matvec worked by hand") {
  const auto json = ask_locality(
      "matvec --n 1000 --dtype fp64 --fast-bytes 32768 --line-bytes 64 --tflops 1 --gb-per-s 100 --simulate");
  CHECK(json.at("work") == 2'000'000);
  CHECK(json.at("transfers") == 125'250);
  CHECK(json.at("write_backs") == 125);
  CHECK(json.at("simulated").at("transfers") == 125'250);
  CHECK(json.at("intensity").get<double>() == near(2e6 / 1'002'000));
  CHECK(json.at("balance").get<double>() == near(80));
  CHECK(json.at("seconds").get<double>() == near(125'250 * 64 / 1e11));
  CHECK(json.at("normalised_peak").get<double>() == near(2e6 / 1'002'000 / 80));
  CHECK(json.at("can_be_compute_bound") == false);
}

TEST_CASE("the least Z is compute-bound, and half of it is not") {
  const std::string matmul =
      "matmul --n 200 --tile best --line-bytes 16 --tflops 1 --gb-per-s 200 --fast-bytes ";
  const int least = ask_locality(matmul + "1024").at("compute_bound_fast_bytes");
  const auto enough = ask_locality(matmul + std::to_string(least) + " --simulate");
  CHECK(enough.at("bound") == "compute");
  CHECK(16e6 / (4 * enough.at("simulated").at("transfers").get<double>()) >= 20);
  CHECK(ask_locality(matmul + std::to_string(least / 2)).at("bound") == "memory");
}

TEST_CASE("locality takes a pair of levels from a cluster, and a flag wins") {
  const std::string matmul = "matmul --n 4096 --dtype fp64 --cluster a100-80gb ";
  const auto usual = ask_locality(matmul);
  CHECK(usual.at("fast_bytes") == 40 << 20);
  CHECK(usual.at("balance").get<double>() == near(19.5e12 * 8 / 2039e9));
  const auto far = ask_locality(matmul + "--fast shared --slow host");
  CHECK(far.at("fast_bytes") == 164 << 10);
  CHECK(far.at("line_bytes") == 256);
  CHECK(far.at("bytes_per_s").get<double>() == near(32e9));
  CHECK(ask_locality(matmul + "--slow host --line-bytes 4096").at("line_bytes") == 4096);
}

TEST_CASE("the locality report names a capacity edge only when it is near") {
  const std::string matvec = "locality matvec --n 1024 --dtype fp64 --line-bytes 64 --fast-bytes ";
  check_holds(run_program(matvec + "16384").out, {"Near a capacity edge", "the output vector"});
  CHECK(run_program(matvec + "32768").out.find("edge") == std::string::npos);
}

TEST_CASE("locality refuses what it does not model") {
  const auto refused = [](const std::string& arguments, const std::string& words) {
    const Outcome run = run_program("locality " + arguments);
    CHECK(run.status == 2);
    check_holds(run.err, {words});
  };
  refused("matvec --n 64", "--fast-bytes is missing");
  refused("matvec --n 64 --fast-bytes 4096 --line-bytes 64 --tflops 1", "--gb-per-s is missing");
  refused("matvec --n 64 --fast-bytes 128 --line-bytes 64", "at least 256");
  refused("matvec --n 64 --fast-bytes 4096 --line-bytes 6", "no multiple of the 4 bytes");
  refused("matvec --n 64 --cluster h100 --tile best", "only matmul");
  refused("reduction --n 64 --cluster h100 --order row", "--order");
  refused("matmul --n 64 --cluster h100 --tile 20", "try 32");
  refused("matmul --n 64 --cluster h100 --tile best --order row", "--order row");
  refused("matmul --n 2000000 --cluster h100", "1048576");
  refused("matmul --n 1000 --cluster h100 --simulate", "1,000,000,000");
  refused("matmul --n 64 --cluster h100 --fast hbm --slow l2", "must come before");
  refused("matmul --n 64 --cluster l40s --dtype fp64", "states no fp64_tflops");
  refused("matmul --n 64 --cluster b200 --fast shared", "states no l2_gb_per_s");
}

}  // namespace shardline
