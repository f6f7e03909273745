#pragma once

#include "validate/kernel_run.h"

namespace shardline::cpu {

/// The processor, its cache and the libraries, with no rates and no cases yet.
KernelRun describe_host();

Count physical_memory_bytes();

}  // namespace shardline::cpu
