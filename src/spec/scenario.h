#pragma once

#include "spec/cluster.h"
#include "spec/framework.h"
#include "spec/model.h"
#include "spec/plan.h"

namespace shardline {

/// One question: this model, on this cluster, trained this way.
struct Scenario {
  Model model;
  Cluster cluster;
  Framework framework;
  Plan plan;
  std::vector<std::string> warnings;  ///< about how it was stated
};

/// A whole training run of such steps.
struct Budget {
  std::optional<double> tokens;
  std::optional<double> price_per_gpu_hour;
};

}  // namespace shardline
