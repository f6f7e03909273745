// A contraction of strided operands: its first rung, and the choice among all four.

#include <utility>

#include "base/error.h"
#include "bench/kernels/contraction_offsets.h"
#include "bench/kernels/contraction_rungs.h"

namespace shardline::gpu {
namespace {

// Rung 1: each thread walks all of k for one element of C.

template <class T>
__global__ void contract_thread_per_output(const __grid_constant__ ContractionLayout layout, const T* a,
                                           const T* b, T* c) {
  for (Index i = thread_in_grid(); i < layout.batch * layout.m * layout.n; i += threads_in_grid()) {
    const Offsets batch = offsets_of(layout.labels.batch, i / layout.n / layout.m);
    const Offsets m = offsets_of(layout.labels.m, i / layout.n % layout.m);
    const Offsets n = offsets_of(layout.labels.n, i % layout.n);
    float sum = 0;
    for (Index j = 0; j < layout.k; ++j) {
      const Offsets k = offsets_of(layout.labels.k, j);
      sum += load(a + (batch.a + m.a + k.a)) * load(b + (batch.b + n.b + k.b));
    }
    store(c + (batch.c + m.c + n.c), sum);
  }
}

template <class T>
void contract_as(const Chip& chip, ContractionRung rung, const StridedContraction& shape, const T* a,
                 const T* b, T* c) {
  const ContractionLayout layout =
      lay_out(shape, Pack<T>::kSize, {past_boundary(a) == 0, past_boundary(b) == 0, past_boundary(c) == 0});
  if (layout.swapped) std::swap(a, b);
  const Index outputs = layout.batch * layout.m * layout.n;
  if (outputs == 0) return;
  if (rung == ContractionRung::thread_per_output) {
    launch(contract_thread_per_output<T>, grid_for(chip, pieces(outputs, kThreads)), kThreads, layout, a, b,
           c);
  } else if (rung == ContractionRung::tiled) {
    contract_tiled(chip, layout, a, b, c);
  } else if constexpr (std::is_same_v<T, Bf16>) {
    if (rung == ContractionRung::warpgroup && suits_warpgroups(chip, layout)) {
      contract_warpgroup(chip, layout, a, b, c);
    } else {
      contract_tensor_core(chip, layout, a, b, c);
    }
  }
}

}  // namespace

void contract(const Chip& chip, ContractionRung rung, Element element, const StridedContraction& shape,
              const void* a, const void* b, void* c) {
  if (rung > ContractionRung::tiled && element != Element::bf16) {
    throw InputError("the " + std::string(name_of(rung)) +
                     " contraction takes bf16, not fp32; use the tiled one");
  }
  with_type(element, [&]<class T>(T) {
    contract_as(chip, rung, shape, static_cast<const T*>(a), static_cast<const T*>(b), static_cast<T*>(c));
  });
}

}  // namespace shardline::gpu
