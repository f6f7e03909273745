#pragma once

#include "estimate/run_cost.h"
#include "output/json_writer.h"

namespace shardline {

/// Adds to the open object, so that an estimate and a sweep's rows give their costs the same keys.
inline void write_cost_members(JsonWriter& json, const RunCost& cost) {
  json.member("days", cost.days);
  json.member("gpu_hours", cost.gpu_hours);
  json.member("price", cost.price);
  json.member("price_per_billion_tokens", cost.price_per_billion_tokens);
}

}  // namespace shardline
