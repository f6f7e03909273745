#pragma once

#include "calibrate/calibration.h"
#include "output/style.h"

namespace shardline {

std::string calibration_text(const Calibration& calibration, const Style& style);
std::string calibration_json(const Calibration& calibration, std::span<const std::string> warnings);

/// `base` with the changed keys. `inputs` are named in its `about`.
std::string calibrated_cluster_file(const Calibration& calibration, const std::string& base,
                                    std::span<const std::string> inputs);

}  // namespace shardline
