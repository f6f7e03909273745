#pragma once

#include "presets.h"

namespace shardline {

constexpr const char* kOwnMeasurements = SHARDLINE_ROOT "/measurements/h200/";

/// Fits the hardware's constants, and prints them with their errors.
void refit_timings(const std::string& folder, PresetSet& set);

/// One level, from samples that name their preset in `gpu`.
void refit_level(PresetSet& set, FitLevel level, std::vector<Sample> samples);

}  // namespace shardline
