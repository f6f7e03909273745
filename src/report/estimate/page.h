#pragma once

#include "estimate/estimate.h"

namespace shardline::html {

std::string estimate_page(const Estimate& estimate, const std::vector<std::string>& ignored_flags = {});

}  // namespace shardline::html
