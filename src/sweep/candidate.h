#pragma once

#include <tuple>

#include "sweep/question.h"

namespace shardline {

using Knobs = EnumMap<Knob, std::int32_t>;

/// Lower is better, by the first and then the second.
using Score = std::pair<double, double>;

/// A priced plan.
struct Candidate {
  std::size_t case_index = 0;
  Knobs knobs;
  double seconds = 0;
  Count reserved_bytes;
  Score score;

  /// A total order, so that the result does not depend on who finds a plan first.
  bool operator<(const Candidate& other) const {
    return std::tie(score, case_index, knobs.values) <
           std::tie(other.score, other.case_index, other.knobs.values);
  }
};

/// The case's plan with the knobs set.
Plan plan_of(const SweepCase& sweep_case, const Knobs& knobs);
void set_knobs(Plan& plan, const Knobs& knobs);
Knobs knobs_of(const Plan& plan);

/// Every knob's limit is far below 2^31.
constexpr std::int32_t as_knob(Count count) { return static_cast<std::int32_t>(count.value()); }

/// Keeps the best `top` candidates, or for SweepGoal::pareto those that no other beats in both parts of the
/// score.
class Ranking {
 public:
  explicit Ranking(const SweepQuestion& question)
      : top_(question.top), pareto_(question.goal == SweepGoal::pareto) {}

  void offer(const Candidate& candidate);

  /// No candidate with a higher score can enter.
  [[nodiscard]] Score threshold() const;

  [[nodiscard]] std::vector<Candidate> sorted() const;

 private:
  std::size_t top_;
  bool pareto_;
  std::vector<Candidate> kept_;  // a heap with the worst first, or the front in any order
};

}  // namespace shardline
