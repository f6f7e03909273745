#include "sweep/saver_cases.h"

#include <utility>

#include "estimate/savers.h"

namespace shardline {
namespace {

SweepCase changed(SweepCase sweep_case, const PlanChange& change) {
  change.apply(sweep_case.plan);
  sweep_case.label += fmt::format("{}{}={}", sweep_case.label.empty() ? "" : " ", change.key, change.value);
  return sweep_case;
}

}  // namespace

void add_saver_cases(SweepQuestion& question) {
  if (!fine_tunes(question.framework)) return;
  const auto is_open = [&](const PlanChange& change) {
    return std::ranges::count(question.given_keys, change.key) == 0;
  };
  for (const SweepCase& given : std::exchange(question.cases, {})) {
    question.cases.push_back(given);
    SweepCase fused = given;
    for (const PlanChange& kernel : fused_kernels(question.model, question.framework, given.plan)) {
      if (is_open(kernel)) fused = changed(fused, kernel);
    }
    if (fused.plan != given.plan) question.cases.push_back(fused);
    fused.last_resort = true;
    for (const Saver& offload : offloads(question.framework, given.plan)) {
      if (is_open(offload.main) && given.cluster.host_gb_per_s > 0)
        question.cases.push_back(changed(fused, offload.main));
    }
  }
}

}  // namespace shardline
