#pragma once

#include <string>
#include <vector>

#include "parallel/layout.h"
#include "rules/launch_rules.h"

namespace shardline {

/// Why the plan's framework would not launch it.
std::vector<const LaunchRule*> broken_rules(const Cluster& cluster, const Layout& layout);

/// Where the plan is priced although the real thing would not run, and options that have nothing to act on.
std::vector<std::string> plan_warnings(const Cluster& cluster, const Layout& layout);

}  // namespace shardline
