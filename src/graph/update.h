#pragma once

#include "graph/graph.h"

namespace shardline {

/// Bytes of the optimizer's moments for that many parameters.
Count moment_bytes(const Plan& plan, Count parameters);

/// A GPU's update of that many parameters, once per step: the gradient norm, the optimizer, and the copy back
/// to the working weights. Its tensors are its temporaries, which all live at once.
BlockGraph build_update(const Layout& layout, Count parameters);

}  // namespace shardline
