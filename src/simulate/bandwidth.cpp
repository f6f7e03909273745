#include "simulate/bandwidth.h"

#include <algorithm>

namespace shardline {
namespace {

constexpr std::size_t kMostSlices = 512;

void add_traffic(AxisTraffic& sum, const AxisTraffic& more, double times) {
  for (const Axis axis : all_of_enum<Axis>()) {
    sum.sent[axis] += times * more.sent[axis];
    sum.over_nics[axis] += times * more.over_nics[axis];
  }
}

}  // namespace

void Bandwidth::halve_resolution() {
  for (std::size_t i = 0; i < kMostSlices / 2; ++i) {
    slices_[i] = slices_[2 * i];
    add_traffic(slices_[i], slices_[2 * i + 1], 1);
  }
  slices_.resize(kMostSlices / 2);
  slice_seconds_ *= 2;
}

void Bandwidth::extend_to(double time, const AxisTraffic& rates) {
  for (;;) {
    const double until = std::min(time, slice_seconds_ * static_cast<double>(slices_.size()));
    add_traffic(slices_.back(), rates, until - end_);
    end_ = until;
    if (until == time) return;
    if (slices_.size() == kMostSlices) halve_resolution();
    slices_.emplace_back();
  }
}

}  // namespace shardline
