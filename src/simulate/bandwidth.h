#pragma once

#include <vector>

#include "spec/plan.h"

namespace shardline {

/// Bytes, or bytes per second, of all GPUs together.
struct AxisTraffic {
  EnumMap<Axis, double> sent;
  EnumMap<Axis, double> over_nics;
};

/// The bytes that leave their senders in each slice of the step.
class Bandwidth {
 public:
  [[nodiscard]] double slice_seconds() const { return slice_seconds_; }
  [[nodiscard]] const std::vector<AxisTraffic>& slices() const { return slices_; }

  /// Carries on at `rates` from where the last call ended. Slices double in length so that there are 256 to
  /// 512.
  void extend_to(double time, const AxisTraffic& rates);

 private:
  void halve_resolution();

  double slice_seconds_ = 1e-6;
  double end_ = 0;
  std::vector<AxisTraffic> slices_{1};
};

}  // namespace shardline
