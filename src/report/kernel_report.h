#pragma once

#include "report/style.h"
#include "validate/kernel_comparison.h"

namespace shardline {

std::string kernels_text(const KernelComparison& comparison, Style style);

/// The run as `--from` reads it, with the predictions added.
std::string kernels_json(const KernelComparison& comparison);

}  // namespace shardline
