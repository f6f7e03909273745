#pragma once

#include "spec/model.h"

namespace shardline {

/// Refuses a kind of layer without its sizes, sizes that no layer uses, and sizes that contradict each other.
void check_layer_sizes(const Model& model);

}  // namespace shardline
