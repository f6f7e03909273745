#include "support/program.h"

namespace shardline {
namespace {

void check_einsum_refused(const std::string& arguments, const std::string& input,
                          std::initializer_list<std::string> words) {
  const Outcome outcome = run_program("einsum " + arguments, input);
  CHECK(outcome.status == 2);
  CHECK(outcome.out.empty());
  check_holds(outcome.err, words);
}

TEST_CASE("einsum gives one answer for flags and for a file") {
  const Outcome flags = run_program("einsum 'ij,,jk' --shapes '2x3,(),3x4' --json");
  CHECK(flags.status == 0);
  check_holds(flags.out, {R"("output_shape": [2, 4])", R"("macs": "30")", R"("optimal": true)"});
  CHECK(run_program("einsum - --json", R"({"expr": "ij,,jk", "shapes": [[2, 3], [], [3, 4]]})").out ==
        flags.out);
}

TEST_CASE("einsum prints a path for NumPy") {
  check_holds(run_program("einsum ij,jk,k --shapes 9x9,9x9,9").out, {"['einsum_path', (1, 2), (0, 1)]"});
  check_holds(run_program("einsum ii --shapes 9x9").out, {"['einsum_path', (0,)]", "trace"});
}

TEST_CASE("einsum's memory cap is in bytes of the element type") {
  const std::string question = "einsum ij,jk,k --shapes 9x9,9x9,9 --dtype fp32 --json --memory-cap ";
  check_holds(run_program(question + "36").out, {R"("within_cap": true)"});
  check_holds(run_program(question + "35").out, {R"("within_cap": false)"});
}

TEST_CASE("einsum refuses bad input with its place") {
  check_einsum_refused("ij,jk", "", {"--shapes"});
  check_einsum_refused("ij --shapes 2xx3", "", {"--shapes", "not a number"});
  check_einsum_refused("ij --shapes '(2,3)'", "", {"2x3,3x4"});
  check_einsum_refused("- --shapes 2", "", {"leave out --shapes"});
  check_einsum_refused("-", R"({"expr": "i", "shapes": [[-1]]})", {"shapes[0]", "out of range"});
  check_einsum_refused("-", R"({"expr": "ij", "shapes": [2, 3]})", {"shapes[0]", "a list"});
  check_einsum_refused("-", R"({"expr": "i,i", "shapes": [[2], [3]]})", {"expr", "\"i\""});
}

}  // namespace
}  // namespace shardline
