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
};

}  // namespace shardline
