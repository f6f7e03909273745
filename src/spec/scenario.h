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

/// How a run saves its state, and how often it loses it.
struct Checkpointing {
  double storage_gb_per_s = 0;             ///< of the whole job
  bool background = false;                 ///< training stops only for the copy to host memory
  std::optional<double> interval_minutes;  ///< of training between checkpoints; by default the best
  std::optional<double> mtbf_hours;        ///< mean time between the failures of one GPU
  double restart_minutes = 10;             ///< from a failure until training runs again
};

/// A whole training run of such steps.
struct Budget {
  std::optional<double> tokens;
  std::optional<double> price_per_gpu_hour;  ///< wins over the cluster's
  std::optional<Checkpointing> checkpointing;
};

}  // namespace shardline
