#pragma once

#include <cstddef>
#include <functional>

namespace shardline::cpu {

/// The processors that this process may run on.
std::size_t thread_count();

struct Share {
  std::size_t thread = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// Cuts `[0, count)` into one share per thread, and runs them at once.
void in_parallel(std::size_t count, const std::function<void(const Share&)>& work);

}  // namespace shardline::cpu
