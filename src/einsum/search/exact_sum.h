#pragma once

#include <vector>

#include "base/count.h"

namespace shardline {

/// Each inner list is the factors of one term.
using SumOfProducts = std::vector<std::vector<Count>>;

/// With integers of any size.
bool is_less(const SumOfProducts& left, const SumOfProducts& right);

}  // namespace shardline
