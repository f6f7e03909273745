#include "input/megatron.h"

#include <filesystem>

#include "support/program.h"

namespace shardline {
namespace {

ScriptScenario from_script(const std::string& text, std::vector<Value> typed = {}) {
  typed.push_back(flag_value("cluster", "h100"));
  return read_megatron({"train.sh", "", text}, typed, {});
}

std::string small_launch(const std::string& more = "") {
  return "torchrun --nproc-per-node=8 --nnodes 2 pretrain_gpt.py --num-layers 8 --hidden-size 4096 \\ \r\n"
         "--num-attention-heads 32 --seq-length 512 --max-position-embeddings 1024 --vocab-size 1000 "
         "--micro-batch-size 1 --global-batch-size 64 " +
         more;
}

Count tp_after(const std::string& lines) {
  return from_script(lines + "\n" + small_launch("--tensor-model-parallel-size $TP")).scenario.plan.tp;
}

void check_script_refused(const std::string& text, std::initializer_list<std::string> words) {
  check_refused([&] { from_script(text); }, words);
}

}  // namespace

TEST_CASE("a Llama 3 launch script gives the model's size, and says what it left out") {
  const Outcome run = run_program("estimate --megatron examples/llama3-8b-megatron.sh --cluster h100 --json");
  CHECK(run.status == 0);
  check_holds(run.out, {"8030261248", R"("dtype": "fp8")", R"("grad_dtype": "bf16")", R"("dp": 8)",
                        "ignored_flags", R"("--lr")", "--fp8-param-gather is ignored"});
  check_holds(run.err, {"--lr", "--fp8-param-gather is ignored"});
}

TEST_CASE("pasted Mixtral flags ask for the vocabulary") {
  const std::string pasted =
      "--num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336 --num-attention-heads 32 --swiglu\n"
      "--group-query-attention --num-query-groups 8 --normalization RMSNorm --disable-bias-linear\n"
      "--position-embedding-type rope --untie-embeddings-and-output-weights --tokenizer-model $2\n"
      "--num-experts 8 --moe-router-topk 2 --moe-token-dispatcher-type alltoall --bf16 --seq-length 4096\n"
      "--micro-batch-size 1 --global-batch-size 256 --pipeline-model-parallel-size 4\n"
      "--expert-model-parallel-size 8 --use-distributed-optimizer --sequence-parallel\n";
  const std::string command = "estimate --megatron - --cluster h100 --gpus 64 --json";
  check_holds(run_program(command, pasted).err, {"--vocab N"});
  check_holds(run_program(command + " --vocab 32000", pasted).out,
              {"46702792704", R"("ep": 8)", R"("zero": 1)"});
}

TEST_CASE("absent flags take Megatron's defaults") {
  const Scenario scenario = from_script(small_launch("--swiglu --num-experts 4")).scenario;
  CHECK(scenario.model.ffn == 10880);
  CHECK(scenario.model.tied);
  CHECK(scenario.model.norm == Norm::layer);
  CHECK(scenario.model.learned_positions == 1024);
  CHECK(scenario.model.biases.contains(BiasSite::mlp));
  CHECK(scenario.plan.gpus == 16);
  CHECK(scenario.plan.dtype == DType::fp32);
  CHECK(scenario.plan.dispatch == Dispatch::all_gather);
  CHECK(scenario.plan.dropout);
  CHECK(!scenario.plan.dp_overlap);
  CHECK(!scenario.plan.fused_loss);
}

TEST_CASE("a script's variables and conditions are followed") {
  CHECK(tp_after("A=3; export TP=$(( (A + $A) * 2 / 3 )) # TP=1") == 4);
  CHECK(tp_after("S=b\ncase $S in\na) TP=1;;\nb|c) TP=2;;\n*) TP=4;;\nesac") == 2);
  CHECK(tp_after("N=5\nif [ $N -lt 3 ]; then TP=1; elif [ $N = 5 ]; then TP=8; else TP=2; fi") == 8);
  CHECK(tp_after("TP=2\ncat <<EOF >x\nTP=4 it's\nEOF\n[ $TP = 1 ] && TP=8") == 2);
  const auto defaulted =
      from_script(small_launch("--tensor-model-parallel-size ${TP:-4} --new-thing --bf16 $MORE"));
  CHECK(defaulted.scenario.plan.tp == 4);
  check_holds(join(defaulted.notes.warnings), {"defaults are taken for $TP", "--new-thing", "$MORE"});
}

TEST_CASE("what only running a script decides is never guessed") {
  check_refused([] { tp_after(""); }, {"train.sh:3", "--tensor-model-parallel-size", "$TP"});
  check_refused([] { tp_after("TP=1\nif [ -f x ]; then TP=2; fi"); }, {"depends on line 2"});
  check_refused([] { tp_after("for TP in 1 2; do :; done"); }, {"$TP"});
  check_script_refused("[ -n \"$X\" ] && A+=(--bf16)\n" + small_launch("${A[@]}"), {"--bf16", "line 1"});
  const std::string logging = "A='--bf16'\nif [ -n \"$KEY\" ]; then A=\"$A --wandb-project p\"; fi\n";
  CHECK(from_script(logging + small_launch("$A")).scenario.plan.dtype == DType::bf16);

  const Scratch scratch;
  const std::string touching =
      small_launch("--tensor-model-parallel-size $(touch " + scratch.path("ran") + ")");
  CHECK(from_script(touching, {flag_value("tp", "2")}).scenario.plan.tp == 2);
  CHECK(!std::filesystem::exists(scratch.path("ran")));
}

TEST_CASE("Megatron's pipeline flags become layer counts") {
  const auto split = [](const std::string& flags) {
    return join(
        from_script(small_launch("--pipeline-model-parallel-size " + flags)).scenario.plan.split.layers);
  };
  CHECK(split("3 --decoder-last-pipeline-num-layers 2") == "3, 3, 2");
  CHECK(split("3 --account-for-embedding-in-pipeline-split") == "2, 3, 3");
  CHECK(split("2 --pipeline-model-parallel-layout 'Et|(t*3|)*2tL'") == "1, 3, 3, 1");
  check_refused([&] { split("4 --num-layers-per-virtual-pipeline-stage 3"); }, {"8 layers", "pp=4"});
}

TEST_CASE("scripts that are not modelled, broken or endless are refused") {
  check_script_refused(small_launch("--hybrid-layer-pattern 'M*'"),
                       {"--hybrid-layer-pattern", "not modelled"});
  check_script_refused(small_launch("\n") + small_launch(), {"second training command"});
  check_script_refused("echo 'open", {"train.sh:1", "never closes"});
  check_script_refused("", {"no command"});
  check_script_refused("A=x\n" + join(std::vector<std::string>(60, "A=$A$A"), "\n"), {"too much text"});
  check_script_refused(join(std::vector<std::string>(100, "{"), " "), {"nest deeper"});
}

}  // namespace shardline
