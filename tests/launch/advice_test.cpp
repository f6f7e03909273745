#include "launch/job/advice.h"

#include "launch/jobs.h"

namespace shardline {
namespace {

JobAdvice advice_for(const std::string& text, const std::vector<Value>& flags) {
  const JobFile file = job_file({"job", "", text});
  Job job;
  const SweepQuestion question = job_sweep_question(
      flags, [&](const std::vector<Value>& typed) { return read_job({&file, 1}, {typed}); }, job);
  std::optional<JobAdvice> advice = advise(job, question, sweep(question));
  REQUIRE(advice);
  return std::move(advice).value_or(JobAdvice{});
}

std::string changed_script(std::map<std::string, std::string> flags,
                           const std::vector<SettingChange>& changes) {
  for (const auto& [key, from, to] : changes) {
    if (from) CHECK_MESSAGE(flags.erase(key) == 1, key);
    if (to && key.starts_with("--")) flags[key] = *to;
  }
  std::string script =
      "torchrun --nproc-per-node 4 pretrain_gpt.py --num-layers 8 --hidden-size 1024 --num-attention-heads 8 "
      "--bf16 "
      "--seq-length 512 --max-position-embeddings 512 --vocab-size 1024 --global-batch-size 8";
  for (const auto& [flag, value] : flags)
    script += fmt::format(" {} {}", flag, value.empty() ? "" : "'" + value + "'");
  return script;
}

}  // namespace

TEST_CASE("job: a script with the advised changes is the advised plan, and is then left alone") {
  const std::map<std::string, std::string> flags{{"--tensor-model-parallel-size", "2"},
                                                 {"--pipeline-model-parallel-size", "2"},
                                                 {"--num-layers-per-virtual-pipeline-stage", "1"},
                                                 {"--micro-batch-size", "1"},
                                                 {"--recompute-activations", ""}};
  const std::vector<Value> typed{flag_value("cluster", "h100"), flag_value("cp", "1")};
  const JobAdvice advice = advice_for(changed_script(flags, {}), typed);
  CHECK(advice.own.layout.plan.vpp == 4);
  CHECK(advice.gain > 0.1);
  CHECK(advice.best.layout.plan.gpus == 4);
  CHECK(advice.best.layout.plan.global_batch == 8);
  const JobAdvice after = advice_for(changed_script(flags, advice.changes), typed);
  CHECK(after.own.step.seconds == near(advice.best.step.seconds));
  CHECK(after.changes.empty());
}

TEST_CASE("job: a recipe's advice is in its tool's keys, and a flag steers only the search") {
  const JobAdvice advice = advice_for(example_job("qlora.yaml"),
                                      {flag_value("cluster", "h100"), flag_value("gpus", "1"),
                                       flag_value("model", "llama3.2-1b"), flag_value("micro_batch", "2")});
  CHECK(advice.tool == "LLaMA-Factory");
  std::vector<std::string> changes;
  for (const auto& [key, from, to] : advice.changes)
    changes.push_back(fmt::format("{} {}>{}", key, from.value_or(""), to.value_or("")));
  CHECK(join(changes) ==
        "disable_gradient_checkpointing false>true, gradient_accumulation_steps 8>4, "
        "per_device_train_batch_size 1>2");
}

}  // namespace shardline
