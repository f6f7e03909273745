#pragma once

// Flags and their conditions as in NVIDIA/Megatron-LM@d98e8a64dd.

#include "launch/launch.h"

namespace shardline {

/// `read_megatron` reads it back to the same model and plan.
Launch megatron_launch(const Layout& layout, const Cluster& cluster);

/// The part of it that describes the model.
void add_megatron_model(LaunchBuilder& out, const Layout& layout);

}  // namespace shardline
