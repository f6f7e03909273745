#pragma once

// What the stand-ins for CUDA's runtime, cuBLAS and the support kernels share. Device memory is the host's.

#include <string_view>

#include "bench/kernels/kernels.h"

namespace shardline::stand_in {

/// Whether the variable PLANTED_FAULTS names this one.
bool is_planted(std::string_view fault);

/// True between a timer's two events. Work is skipped there, since its result has been checked already.
bool is_timing();

/// These check the address, as the emulated kernels' accesses do.
float read_element(gpu::Element element, const void* values, std::int64_t at);
void write_element(gpu::Element element, void* values, std::int64_t at, double value);

}  // namespace shardline::stand_in
