#pragma once

// Flags and their conditions as in pytorch/torchtitan v0.2.2.

#include "launch/launch.h"

namespace shardline {

/// Without the model, which torchtitan takes by name and flavour.
Launch torchtitan_launch(const Layout& layout, const Cluster& cluster);

}  // namespace shardline
