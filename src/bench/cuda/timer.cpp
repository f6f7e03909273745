#include "bench/cuda/timer.h"

#include <algorithm>

#include "bench/cuda/support_kernels.h"
#include "bench/harness.h"

namespace shardline::gpu {

Timer::Timer(const cudaDeviceProp& device, double budget_seconds)
    : sms_(device.multiProcessorCount),
      budget_seconds_(budget_seconds),
      flush_(std::max(device.l2CacheSize, 1 << 25), Element::fp32) {  // four times the cache, or more
  flush_.poison();
}

Timer::Event Timer::make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "create an event");
  return Event(event);
}

double Timer::time_once(const Work& work) const {
  // Reading evicts without leaving dirty lines for the work to write back. It also keeps the device busy
  // while the host queues the work.
  check(launch_flush(sms_, flush_.data(), flush_.bytes()), "flush L2");
  check(cudaEventRecord(start_.get()), "record an event");
  work();
  check(cudaEventRecord(stop_.get()), "record an event");
  check(cudaGetLastError(), "launch a timed kernel");
  check(cudaEventSynchronize(stop_.get()), "finish a timed kernel");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start_.get(), stop_.get()), "read a timer");
  return static_cast<double>(milliseconds) / 1e3;
}

Timing Timer::time(const Work& work) const {
  const double warm_up = std::min(time_once(work), time_once(work));
  std::vector<double> seconds(static_cast<std::size_t>(std::clamp(budget_seconds_ / warm_up, 5.0, 51.0)));
  for (double& sample : seconds) sample = time_once(work);
  return summarise(std::move(seconds));
}

}  // namespace shardline::gpu
