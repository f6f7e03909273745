#include "bench/cpu/threads.h"

#include <sched.h>

#include <algorithm>
#include <thread>
#include <vector>

namespace shardline::cpu {

std::size_t thread_count() {
  static const std::size_t count = [] {
    cpu_set_t allowed{};
    const bool known = sched_getaffinity(0, sizeof(allowed), &allowed) == 0;
    return std::max<std::size_t>(
        1, known ? static_cast<std::size_t>(CPU_COUNT(&allowed)) : std::thread::hardware_concurrency());
  }();
  return count;
}

void in_parallel(std::size_t count, const std::function<void(const Share&)>& work) {
  const std::size_t threads = thread_count();
  const auto share = [&](std::size_t thread) {
    return Share{thread, count * thread / threads, count * (thread + 1) / threads};
  };
  // Fresh threads cost microseconds, and unlike a pool's they do not spin while OpenBLAS is timed.
  std::vector<std::jthread> others;
  for (std::size_t thread = 1; thread < threads; ++thread) others.emplace_back(work, share(thread));
  work(share(0));
}

}  // namespace shardline::cpu
