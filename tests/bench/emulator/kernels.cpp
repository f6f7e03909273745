// The kernels' own source, compiled for the host. This is also how scripts/lint reads it.

#include "bench/emulator/cuda.h"

// Device code indexes its arrays with int, the width of a register.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
// NOLINTBEGIN(bugprone-suspicious-include)
#include "bench/kernels/contraction.cu"
#include "bench/kernels/contraction_tiles.cu"
#include "bench/kernels/contraction_warpgroups.cu"
#include "bench/kernels/matvec.cu"
#include "bench/kernels/reduction.cu"
// NOLINTEND(bugprone-suspicious-include)
#pragma GCC diagnostic pop
