#pragma once

#include <deque>

#include "bench/harness.h"

namespace shardline::cpu {

/// Times many pieces of work in turns. A shared machine's speed drifts by the second, and this way the
/// probes, the kernels and their baselines all see the same drift.
class TurnTimer {
 public:
  /// `record` gets the result once `run` is over.
  void add(std::string name, std::function<void()> work, std::function<void(const Timing&)> record);

  /// At least `least_turns`, and more until `seconds` have passed.
  void run(int least_turns, double seconds);

 private:
  struct Entry {
    std::string name;
    std::function<void()> work;
    std::function<void(const Timing&)> record;
    std::vector<double> seconds;
  };

  std::vector<Entry> entries_;
};

}  // namespace shardline::cpu
