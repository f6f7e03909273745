#pragma once

#include <functional>

#include "sweep/candidate.h"

namespace shardline {

/// Why plans fell out, and the ones that came nearest.
struct SweepTally {
  Count evaluated;  ///< priced in full, memory and time
  Count accepted;
  Count too_big;
  Count too_slow;  ///< for the deadline
  Count bounded;   ///< a bound showed that they cannot be among the best
  std::optional<Candidate> smallest_miss;
  std::optional<Candidate> fastest_miss;

  [[nodiscard]] Count plans() const { return accepted + too_big + too_slow + bounded; }
  [[nodiscard]] const std::optional<Candidate>& nearest_miss() const {
    return fastest_miss ? fastest_miss : smallest_miss;
  }
  void add(const SweepTally& other);
};

struct SettingResult {
  std::vector<Candidate> candidates;
  SweepTally tally;
};

/// Scores the plans of one layer setting by the sweep's goal, keeps the best, and counts the rest.
class Judge {
 public:
  /// With `keep_all`, every accepted plan is kept. Plans that cannot score `threshold` or better may be
  /// skipped.
  Judge(const SweepQuestion& question, const SweepCase& sweep_case, bool keep_all, Score threshold);

  [[nodiscard]] bool fits(Count reserved_bytes) const { return reserved_bytes.real() <= memory_limit_; }

  /// Whether no plan that takes at least this long can be among the best.
  [[nodiscard]] bool cannot_win(double least_seconds) const;

  void count_bounded(Count plans) { result_.tally.bounded += plans; }
  void count_evaluated() { ++result_.tally.evaluated; }
  void reject_as_too_big(Candidate candidate);

  /// For a plan that fits. `nic_bytes` is called only if the goal needs it.
  void consider(Candidate candidate, const std::function<double()>& nic_bytes);

  SettingResult finish() &&;

 private:
  [[nodiscard]] Score timed_score(double seconds) const;

  const SweepQuestion& question_;
  const SweepCase& case_;
  bool keep_all_;
  bool prunes_;
  double memory_limit_;
  Score threshold_;
  Ranking ranking_;
  SettingResult result_;
};

}  // namespace shardline
