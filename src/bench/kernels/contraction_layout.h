#pragma once

// Arranges a contraction's labels, on the host, so that neighbouring threads touch neighbouring elements.

#include <cstdint>

#include "bench/kernels/kernels.h"

namespace shardline::gpu {

/// How to read one operand.
struct OperandWalk {
  bool along_k = true;  ///< or else along its own labels, m or n
  bool wide = false;    ///< that way it is made of whole, aligned packs
};

/// The same contraction, with labels reordered and merged. If C's closest elements were along m, A and B have
/// changed places.
struct ContractionLayout {
  StridedContraction labels;
  std::int64_t batch = 0;  ///< this and the next three: the product of a group's sizes
  std::int64_t m = 0;
  std::int64_t n = 0;
  std::int64_t k = 0;
  bool swapped = false;
  OperandWalk a;
  OperandWalk b;
  bool c_wide = false;  ///< along n, C is made of whole, aligned packs
};

/// Which tensors start on a pack.
struct Alignments {
  bool a = true;
  bool b = true;
  bool c = true;
};

/// `pack` elements make one wide load.
ContractionLayout lay_out(const StridedContraction& shape, int pack, Alignments aligned);

}  // namespace shardline::gpu
