#pragma once

#include <cstdint>

#include "base/count.h"
#include "base/enum.h"

namespace shardline {

enum class DType : std::uint8_t { fp64, fp32, fp16, bf16, fp8 };
constexpr auto names_of(DType /*tag*/) { return name_list("fp64", "fp32", "fp16", "bf16", "fp8"); }

/// Bytes per value.
constexpr Count width_of(DType dtype) {
  constexpr EnumMap<DType, int> widths{{8, 4, 2, 2, 1}};
  return widths[dtype];
}

}  // namespace shardline
