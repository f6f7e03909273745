#pragma once

#include <map>

#include "sweep/space.h"

namespace shardline {

/// Lower bounds on the step time of all plans of a layer setting, known without building its graph.
///
/// Over a step, the average GPU's FLOPs and its TP and CP bytes depend only on tp, cp and sp, and its expert
/// bytes only on ep and etp: more micro-batches or stages leave each GPU as many tokens times layers. So one
/// graph serves each such combination.
class StepFloors {
 public:
  StepFloors(const SweepQuestion& question, const std::vector<LayerSetting>& settings);

  [[nodiscard]] double seconds(const LayerSetting& setting) const;

  /// Seconds at full rate, with no latency.
  struct Load {
    double kernels = 0;
    double blocking = 0;  ///< traffic that runs beside no kernel
    double traffic = 0;
  };

 private:
  using Key = std::tuple<std::size_t, std::int32_t, std::int32_t, std::int32_t>;
  static Key dense_key(const LayerSetting& setting);
  static Key expert_key(const LayerSetting& setting);

  std::map<Key, Load> dense_;
  std::map<Key, Load> experts_;
};

}  // namespace shardline
