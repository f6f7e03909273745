#pragma once

// The launchers of the contraction's upper rungs. A and B are in the layout's order.

#include "bench/kernels/contraction_tiling.h"
#include "bench/kernels/elements.h"

namespace shardline::gpu {

void contract_tiled(const Chip& chip, const ContractionLayout& layout, const float* a, const float* b,
                    float* c);
void contract_tiled(const Chip& chip, const ContractionLayout& layout, const Bf16* a, const Bf16* b, Bf16* c);
void contract_tensor_core(const Chip& chip, const ContractionLayout& layout, const Bf16* a, const Bf16* b,
                          Bf16* c);

/// Only where `suits_warpgroups`.
void contract_warpgroup(const Chip& chip, const ContractionLayout& layout, const Bf16* a, const Bf16* b,
                        Bf16* c);

/// Calls `body` with the ways that A and B are read, as constants, so that each pair gets its own kernel.
template <class Body>
void with_walks(const ContractionLayout& layout, Body body) {
  const auto with_a = [&](auto a_along_k) {
    if (layout.b.along_k) {
      body(a_along_k, std::true_type{});
    } else {
      body(a_along_k, std::false_type{});
    }
  };
  if (layout.a.along_k) {
    with_a(std::true_type{});
  } else {
    with_a(std::false_type{});
  }
}

}  // namespace shardline::gpu
