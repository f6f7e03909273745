#include "bench/cpu/timer.h"

#include <chrono>
#include <ctime>
#include <thread>

#include "base/format.h"

namespace shardline::cpu {
namespace {

constexpr double kSecondsPerTurn = 0.03;
constexpr int kMostRunsPerTurn = 10;

/// OpenBLAS's threads spin for a while after each call, and would take processors from what is timed next.
void wait_until_idle() {
  for (int tries = 0; tries < 100; ++tries) {
    const std::clock_t before = std::clock();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (std::clock() - before < CLOCKS_PER_SEC / 1000) return;
  }
}

}  // namespace

void TurnTimer::add(std::string name, std::function<void()> work, std::function<void(const Timing&)> record) {
  entries_.push_back({std::move(name), std::move(work), std::move(record), {}});
}

void TurnTimer::run(int least_turns, double seconds) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  for (int turn = 1; turn <= least_turns || Clock::now() < end; ++turn) {
    for (Entry& entry : entries_) {
      show_progress(fmt::format("turn {}: {}", turn, entry.name));
      wait_until_idle();
      entry.work();  // wakes the processors and the library's threads
      double spent = 0;
      for (int runs = 0; runs < kMostRunsPerTurn && spent < kSecondsPerTurn; ++runs) {
        const auto start = Clock::now();
        entry.work();
        spent += entry.seconds.emplace_back(std::chrono::duration<double>(Clock::now() - start).count());
      }
    }
  }
  for (const Entry& entry : entries_) entry.record(summarise(entry.seconds));
}

}  // namespace shardline::cpu
