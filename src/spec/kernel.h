#pragma once

#include "spec/dtype.h"

namespace shardline {

/// `batch` products C[m,n] = A[m,k] B[k,n].
struct MatmulShape {
  Count batch = 1;
  Count m;
  Count n;
  Count k;
  DType dtype = DType::bf16;   ///< of A and B
  DType result = DType::bf16;  ///< of C
  bool accumulates = false;    ///< C is read as well as written

  [[nodiscard]] double flops() const { return 2 * batch.real() * m.real() * n.real() * k.real(); }

  /// Compulsory traffic: each operand moves once.
  [[nodiscard]] double bytes() const {
    const double operands = (m.real() + n.real()) * k.real() * format_of(dtype).bytes_per_value();
    return batch.real() *
           (operands + m.real() * n.real() * format_of(result).bytes_per_value() * (accumulates ? 2 : 1));
  }
};

/// One fused attention kernel, which never writes its scores.
struct AttentionShape {
  Count heads;    ///< query heads times sequences
  Count queries;  ///< per head
  Count pairs;    ///< unmasked query-key pairs per head
  Count qk_dim;
  Count v_dim;
  DType dtype = DType::bf16;
  bool backward = false;

  /// Forward is two products. Backward makes the scores again and then takes four gradients.
  [[nodiscard]] double flops() const {
    const Count width = backward ? 3 * qk_dim + 2 * v_dim : qk_dim + v_dim;
    return 2 * heads.real() * pairs.real() * width.real();
  }
};

}  // namespace shardline
