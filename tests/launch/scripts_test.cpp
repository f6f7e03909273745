#include "launch/jobs.h"

namespace shardline {
namespace {

std::string tiny_flags() {
  return " pretrain_gpt.py --num-layers 4 --hidden-size 256 --num-attention-heads 4 --seq-length 1_024 "
         "--max-position-embeddings 1024 --vocab-size 1000 --micro-batch-size 1 --global-batch-size 32 ";
}

}  // namespace

TEST_CASE("job: Slurm's allocation gives the GPUs, unless the launcher does") {
  const std::string head = "#!/bin/bash\n#SBATCH -N 2  # nodes\n#SBATCH --gres=gpu:a100:4\n";
  CHECK(plan_in({head + "srun python" + tiny_flags()}).gpus == 8);
  CHECK(plan_in({head + "srun --nodes=1 bash -c \"python" + tiny_flags() + "\""}).gpus == 4);
  CHECK(plan_in({head + "srun -N 1 true\nsrun torchrun --nproc_per_node $(count)" + tiny_flags()}).gpus == 8);
  CHECK(plan_in({head + "srun --jobid 7 torchrun --nnodes $SLURM_NNODES --nproc_per_node 2" + tiny_flags()})
            .gpus == 4);
  CHECK(plan_in({"deepspeed --num_nodes 2 --num_gpus 8" + tiny_flags()}).gpus == 16);
}

TEST_CASE("job: an unknown value spoils only the flag that holds it") {
  const std::string command =
      "export CMD=\"python" + tiny_flags() + "--save $SLURM_JOB_ID/x --tensor-model-parallel-size $T\"\n";
  for (const char* run : {R"(srun bash -c "RANK=\$SLURM_PROCID $CMD")", "srun bash -c '$CMD'", "eval $CMD"}) {
    CAPTURE(run);
    CHECK(plan_in({"T=2\n" + command + run}, {"gpus=4"}).tp == 2);
    check_refused([&] { job_of({command + run}, {"gpus=4"}); },
                  {"file1: --tensor-model-parallel-size", "$T"});
  }
}

TEST_CASE("job: --set gives arguments and variables, and wins over the script") {
  const std::string script =
      "SIZE=$1; shift\nPP=1\nif [ $SIZE = big ]; then TP=$1; MORE=--bf16; else TP=1; fi\n"
      "if [ -z \"$VP\" ]; then echo none; else V=\"--num-virtual-stages-per-pipeline-rank $VP\"; fi\n"
      "python" +
      tiny_flags() +
      "--tensor-model-parallel-size $(( TP > 2 ? 2 : TP )) --pipeline-model-parallel-size $PP $MORE $V";
  const Plan big = plan_in({script}, {"gpus=4", "$1=big", "$2=4", "$PP=2", "$VP=2"});
  CHECK(big.tp == 2);
  CHECK(big.pp == 2);
  CHECK(big.vpp == 2);
  CHECK(big.dtype == DType::bf16);
  const Job small = job_of({script}, {"gpus=4", "$SIZE=small", "$TYPO=1"});
  CHECK(small.scenario.plan.dtype == DType::fp32);
  REQUIRE(small.notes.warnings.size() == 2);
  check_holds(join(small.notes.warnings), {"never uses TYPO", "defaults are taken for $VP"});
  check_refused([&] { job_of({script}, {"gpus=4"}); }, {"$SIZE has no value", "--bf16"});
}

TEST_CASE("job: Megatron's offload flags reach the plan") {
  const Plan plan = plan_in(
      {"python" + tiny_flags() + "--cpu-offloading-num-layers 1 --optimizer-cpu-offload"}, {"gpus=1"});
  CHECK(plan.offload == EnumSet{Offload::optimizer, Offload::activations});
  CHECK(plan.offload_share == 0.25);
}

TEST_CASE("job: Megatron's narrow types, graphs, Muon and routing groups are read") {
  const auto read = [](const std::string& flags) {
    return job_of({"python" + tiny_flags() + "--bf16 " + flags}, {"gpus=1"}).scenario;
  };
  const Plan blocks = read("--fp8-format e4m3 --fp8-recipe mxfp8 --fp8-param-gather --optimizer muon").plan;
  CHECK(blocks.dtype == DType::mxfp8);
  CHECK(blocks.fp8_weights);
  CHECK(blocks.optimizer == Optimizer::muon);
  check_holds(
      join(job_of({"python" + tiny_flags() + "--bf16 --optimizer muon --muon-num-ns-steps 10"}, {"gpus=1"})
               .notes.warnings),
      {"--muon-num-ns-steps 5"});
  CHECK(read("--fp4-format e2m1").plan.dtype == DType::nvfp4);
  CHECK(read("--cuda-graph-impl local").plan.cuda_graphs);
  CHECK(!read("--cuda-graph-impl none").plan.cuda_graphs);
  const Model routed = read("--num-experts 8 --moe-router-num-groups 4 --moe-router-group-topk 2").model;
  CHECK(routed.moe.value_or(Moe{}).groups == 4);
}

TEST_CASE("job: older flags and DeepSpeed's choose the framework") {
  const Scenario old =
      job_of({"python" + tiny_flags() + "--fp16 --checkpoint-activations"}, {"gpus=2"}).scenario;
  CHECK(old.framework.name == "megatron-legacy");
  CHECK(old.plan.recompute == Recompute::full);
  CHECK(old.plan.attention == AttentionKernel::naive);

  const std::string config =
      "Z=2\ncat <<EOT > ds.json\n{\"steps_per_print\": $N, \"zero_optimization\": {\"stage\": $Z,\n"
      "\"offload_optimizer\": {\"device\": \"cpu\"}}}\nEOT\n";
  const Scenario engine =
      job_of({config + "python" + tiny_flags() + "--bf16 --deepspeed --zero-stage 1 --num-experts 1"},
             {"gpus=2"})
          .scenario;
  CHECK(engine.framework.name == "deepspeed");
  CHECK(engine.plan.zero == 2);
  CHECK(engine.plan.grad_dtype == DType::bf16);
  CHECK(engine.plan.offload == EnumSet{Offload::optimizer});
  CHECK(!engine.model.moe);
  CHECK(plan_in({"python" + tiny_flags() + "--bf16 --deepspeed --zero-stage 0"}, {"gpus=2"}).zero == 1);
}

}  // namespace shardline
