#include "support/program.h"

namespace shardline {
namespace {

void check_reuse_refused(const std::string& input, std::initializer_list<std::string> words,
                         const std::string& flags = "") {
  const Outcome outcome = run_program("reuse - " + flags, input);
  CHECK(outcome.status == 2);
  CHECK(outcome.out.empty());
  check_holds(outcome.err, words);
}

const char* const kThreeBuffers = "id,lower,upper,size\na,0,2,1024\nb,1,3,10\nc,2,4,1024\n";

TEST_CASE("reuse packs half-open lifetimes, and says whether they fit") {
  check_holds(run_program("reuse - --json --capacity 1034", kThreeBuffers).out,
              {R"("arena_bytes": 1034)", R"("bound_met": true)", R"("fits": true)"});
  const Outcome tight = run_program("reuse - --json --capacity 1033", kThreeBuffers);
  CHECK(tight.status == 0);
  check_holds(tight.out, {R"("fits": false)"});
  check_holds(run_program("reuse - --why a", kThreeBuffers).out, {"[0, 2)", R"(go to "c")"});
  check_holds(run_program("reuse - --json --alignment 8", "id,lower,upper,size\na,0,1,3\nb,0,1,3\n").out,
              {R"("arena_bytes": 11)", R"("bound_met": false)"});
}

TEST_CASE("reuse reads a CSV as spreadsheets save it") {
  const std::string plain = run_program("reuse - --json", kThreeBuffers).out;
  for (const char* text :
       {"\xef\xbb\xbfID;Lower;Upper;Size;;\r\na;0;2;1024;;\r\n;;;;;\r\nb;1;3;10;;\r\nc;2;4;1024",
        "sep=|\rid|lower|upper|size\ra|0|2|1024\rb|1|3|10\rc|2|4|1024\r",
        "# Run 3, packed\n\nsize\tid\tlower\tupper\n1024\ta\t0\t2\n10\tb\t1\t3\n1.024E+03\tc\t2\t4\n",
        "\"id\",lower,upper,size,note\n\"a\",0,2,\"1,024\",\"x,\"\"\ny\"\n b , 1,3,10\nc,2,4,1024\n"}) {
    CHECK(run_program("reuse - --json", text).out == plain);
  }
}

TEST_CASE("reuse refuses a bad CSV with the buffer's name") {
  const std::string header = "id,lower,upper,size\n";
  check_reuse_refused(header + "a,0,1,-4\n", {":2", R"(size of buffer "a")"});
  check_reuse_refused(header + "a,0,1,4\na,0,1,4\n", {R"("a" stands twice)"});
  check_reuse_refused(header + "a,0,1,4\nb,0,1,2\nTotal,0,2,6\n", {"adds up"});
  check_reuse_refused(header + "a,3,1,4\n", {R"("a" ends at 1)"});
  check_reuse_refused(header + "a,0,1,1,024\n", {"more cells"});
  check_reuse_refused(header + "a,0,1,1.04858E+06\n", {"rounded"});
  check_reuse_refused(header + "\"a,0,1,4\n", {"never closes"});
  check_reuse_refused("id;lower;upper;size\na;0;1;1.000\n", {"grouped"});
  check_reuse_refused("id,lower,upper,size,offset\na,0,1,4,8\n", {"not modelled"});
  check_reuse_refused("id,lower,size\n", {R"("upper" is missing)"});
  check_reuse_refused(kThreeBuffers, {"--without"}, "--without free");
  check_reuse_refused(kThreeBuffers, {"--tp", "scenario"}, "--tp 2");
  check_reuse_refused(kThreeBuffers, {R"(unknown tensor "q")"}, "--why q");
}

TEST_CASE("reuse refuses a bad graph with the tensor's name") {
  const auto with_ops = [](const std::string& ops) {
    return R"({"tensors": {"x": 4, "y": 4, "z": 8}, "ops": [)" + ops + "]}";
  };
  const std::string x_to_y = R"({"inputs": ["x"], "outputs": ["y"]},)";
  check_reuse_refused(with_ops(x_to_y + R"({"inputs": ["y"], "outputs": ["x"]})"), {"cycle", R"("x")"});
  check_reuse_refused(with_ops(x_to_y + R"({"inputs": ["z"], "outputs": ["x"]})"),
                      {"execution order", R"("x")"});
  check_reuse_refused(with_ops(x_to_y + x_to_y), {R"("y" is made twice)"});
  check_reuse_refused(with_ops(R"({"inputs": ["q"]})"), {R"(unknown tensor "q")"});
  check_reuse_refused(with_ops(R"({"inputs": ["x"], "outputs": ["z"], "reuse": "identity"})"),
                      {R"("z" has 8)"});
  check_reuse_refused(with_ops(R"({"outputs": ["z"], "reuse": "inplace"})"), {"needs an input"});
  check_reuse_refused(R"({"tensors": {"x": -1}, "ops": []})", {R"(tensor "x")", "out of range"});
}

TEST_CASE("reuse prints a scenario's ladder without the passes that are off") {
  const Outcome outcome = run_program(
      "reuse --model llama3.2-1b --cluster h100 --seq 512 --global-batch 1 --seconds 0 --without identity "
      "--why layer.attention_output");
  check_holds(outcome.out,
              {"+ free", "+ inplace", "+ arena", "max tokens", "layer.flash_attention.backward"});
  CHECK(outcome.out.find("+ identity") == std::string::npos);
}

}  // namespace
}  // namespace shardline
