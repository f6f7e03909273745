#pragma once

#include <string>
#include <vector>

#include "parallel/layout.h"
#include "spec/cluster.h"

namespace shardline {

/// What the plan uses and its framework cannot run.
std::vector<Feature> missing_features(const Layout& layout);

/// Where the plan is priced although the real thing would not run, and options that have nothing to act on.
std::vector<std::string> plan_warnings(const Cluster& cluster, const Layout& layout);

}  // namespace shardline
