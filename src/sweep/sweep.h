#pragma once

#include <functional>

#include "sweep/evaluator.h"

namespace shardline {

/// The callbacks are called one at a time, from any thread.
struct SweepControl {
  std::size_t threads = 1;

  /// If set, gets every accepted plan in a fixed order, and nothing is ranked or kept.
  std::function<void(const Candidate&)> stream;

  /// Gets the share that is done. Returning false ends the sweep with what it has.
  std::function<bool(double)> progress;
};

struct SweepResult {
  std::vector<Candidate> best;  ///< best first; with `each_case`, case by case
  SweepTally tally;
  bool partial = false;
};

/// The result, its tally included, is the same for any number of threads. Throws InputError if no plan is
/// valid.
SweepResult sweep(const SweepQuestion& question, const SweepControl& control = {});

}  // namespace shardline
