#include "sweep/candidate.h"

#include <limits>

namespace shardline {

void set_knobs(Plan& plan, const Knobs& knobs) {
  plan.tp = knobs[Knob::tp];
  plan.pp = knobs[Knob::pp];
  plan.vpp = knobs[Knob::vpp];
  plan.dp = knobs[Knob::dp];
  plan.cp = knobs[Knob::cp];
  plan.ep = knobs[Knob::ep];
  plan.etp = knobs[Knob::etp];
  plan.sp = knobs[Knob::sp] != 0;
  plan.zero = knobs[Knob::zero];
  plan.shard = knobs[Knob::shard];
  plan.micro_batch = knobs[Knob::micro_batch];
  plan.recompute = static_cast<Recompute>(knobs[Knob::recompute]);
  plan.split.rule = static_cast<SplitRule>(knobs[Knob::split]);
}

Knobs knobs_of(const Plan& plan) {
  return {{as_knob(plan.tp), as_knob(plan.pp), as_knob(plan.vpp), as_knob(plan.dp), as_knob(plan.cp),
           as_knob(plan.ep), as_knob(plan.etp), plan.sp ? 1 : 0, as_knob(plan.zero), as_knob(plan.shard),
           as_knob(plan.micro_batch), static_cast<std::int32_t>(plan.recompute),
           static_cast<std::int32_t>(plan.split.rule)}};
}

Plan plan_of(const SweepCase& sweep_case, const Knobs& knobs) {
  Plan plan = sweep_case.plan;
  set_knobs(plan, knobs);
  if (plan.recompute == Recompute::none) plan.recompute_layers = 0;
  return plan;
}

void Ranking::offer(const Candidate& candidate) {
  if (pareto_) {
    const auto beats = [](const Candidate& a, const Candidate& b) {
      return a < b && a.score.second <= b.score.second;
    };
    if (std::any_of(kept_.begin(), kept_.end(),
                    [&](const Candidate& kept) { return beats(kept, candidate); }))
      return;
    std::erase_if(kept_, [&](const Candidate& kept) { return beats(candidate, kept); });
    kept_.push_back(candidate);
    return;
  }
  if (kept_.size() == top_) {
    if (!(candidate < kept_.front())) return;
    std::pop_heap(kept_.begin(), kept_.end());
    kept_.pop_back();
  }
  kept_.push_back(candidate);
  std::push_heap(kept_.begin(), kept_.end());
}

Score Ranking::threshold() const {
  constexpr double none = std::numeric_limits<double>::infinity();
  return pareto_ || kept_.size() < top_ ? Score{none, none} : kept_.front().score;
}

std::vector<Candidate> Ranking::sorted() const {
  std::vector<Candidate> all = kept_;
  std::sort(all.begin(), all.end());
  return all;
}

}  // namespace shardline
