#pragma once

// The ways in which someone who fine-tunes saves memory. Each list has only what the plan lacks and the
// framework can do.

#include "parallel/plan_fault.h"
#include "spec/framework.h"

namespace shardline {

/// Whether it is a framework for fine-tuning, whose users know these options.
inline bool fine_tunes(const Framework& framework) {
  return framework.features.contains(Feature::base_dtype);
}

/// Those that leave the numbers alone and cost little time, the most usual first.
std::vector<PlanChange> harmless_savers(const Framework& framework, const Plan& plan);

struct Saver {
  PlanChange main;
  std::vector<PlanChange> also;  ///< what it needs in any case
};

/// 16-bit weights, an 8-bit optimizer, offload, LoRA and QLoRA.
std::vector<Saver> costly_savers(const Framework& framework, const Plan& plan);

}  // namespace shardline
