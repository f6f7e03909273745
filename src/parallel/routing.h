#pragma once

#include "spec/model.h"

namespace shardline {

/// The chance that a token picks an expert on a given one of `targets`, such as GPUs or nodes, which hold equal
/// runs of consecutive experts.
double chance_of_visit(const Moe& moe, Count targets);

}  // namespace shardline
