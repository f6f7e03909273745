#pragma once

#include <optional>

#include "bench/cuda/einsum_run.h"

namespace shardline::gpu {

/// None in a build without cuTENSOR.
std::optional<std::string> cutensor_version();

/// A native plan's steps as cuTENSOR calls on the same buffers. Empty in a build without cuTENSOR, and unless
/// every step multiplies matrices in a form that it supports.
Work cutensor_work(const EinsumRun& run);

}  // namespace shardline::gpu
