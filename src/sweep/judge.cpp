#include "sweep/judge.h"

#include "estimate/run_cost.h"
#include "memory/stage_memory.h"

namespace shardline {
namespace {

/// A bound and the time that it bounds add their terms in different orders.
constexpr double kRoundingRoom = 1 - 1e-9;

void keep_least(std::optional<Candidate>& least, const std::optional<Candidate>& other) {
  if (other && (!least || *other < *least)) least = other;
}

}  // namespace

void SweepTally::add(const SweepTally& other) {
  evaluated += other.evaluated;
  accepted += other.accepted;
  too_big += other.too_big;
  too_slow += other.too_slow;
  bounded += other.bounded;
  keep_least(smallest_miss, other.smallest_miss);
  keep_least(fastest_miss, other.fastest_miss);
}

Judge::Judge(const SweepQuestion& question, const SweepCase& sweep_case, bool keep_all, Score threshold)
    : question_(question),
      case_(sweep_case),
      keep_all_(keep_all),
      prunes_(!keep_all && !question.exhaustive &&
              (question.goal == SweepGoal::time || question.goal == SweepGoal::cost ||
               question.goal == SweepGoal::gpus)),
      memory_limit_(usable_bytes(sweep_case.cluster).real() * (1 - question.margin)),
      threshold_(std::move(threshold)),
      ranking_(question) {}

bool Judge::cannot_win(double least_seconds) const {
  return prunes_ && timed_score(least_seconds * kRoundingRoom) > std::min(threshold_, ranking_.threshold());
}

void Judge::reject_as_too_big(Candidate candidate) {
  ++result_.tally.too_big;
  candidate.score = {candidate.reserved_bytes.real() - memory_limit_, 0};
  keep_least(result_.tally.smallest_miss, candidate);
}

void Judge::consider(Candidate candidate, const std::function<double()>& nic_bytes) {
  const Plan& plan = case_.plan;
  if (question_.most_days) {
    const double days = run_cost(plan, candidate.seconds, question_.budget).days.value_or(0);
    if (days > *question_.most_days) {
      ++result_.tally.too_slow;
      candidate.score = {days, 0};
      keep_least(result_.tally.fastest_miss, candidate);
      return;
    }
  }
  ++result_.tally.accepted;
  candidate.score = timed_score(candidate.seconds);
  const double time = candidate.score.first;
  if (question_.goal == SweepGoal::headroom)
    candidate.score = {(candidate.reserved_bytes - usable_bytes(case_.cluster)).real(), time};
  if (question_.goal == SweepGoal::nic)
    candidate.score = {nic_bytes() / (plan.global_batch * plan.seq).real(), time};
  if (question_.goal == SweepGoal::pareto) candidate.score = {time, candidate.reserved_bytes.real()};
  if (keep_all_) {
    result_.candidates.push_back(candidate);
  } else {
    ranking_.offer(candidate);
  }
}

SettingResult Judge::finish() && {
  if (!keep_all_) result_.candidates = ranking_.sorted();
  return std::move(result_);
}

Score Judge::timed_score(double seconds) const {
  const Plan& plan = case_.plan;
  const double per_token = seconds / (plan.global_batch.real() * plan.seq.real());
  if (question_.goal == SweepGoal::gpus) return {plan.gpus.real(), per_token};
  // The step's own time breaks ties that the division's rounding makes.
  return {question_.goal == SweepGoal::cost ? per_token * plan.gpus.real() : per_token, seconds};
}

}  // namespace shardline
