#include "base/count.h"

#include <cmath>
#include <stdexcept>

#include "base/format.h"

namespace shardline {

void detail::throw_overflow(std::int64_t left, char operation, std::int64_t right) {
  refuse(
      "a size does not fit in 63 bits ({} {} {}): lower seq, micro_batch, global_batch or the model's size",
      left, operation, right);
}

void detail::throw_inexact(std::int64_t dividend, std::int64_t divisor) {
  throw std::logic_error(fmt::format("{} was expected to be a multiple of {}", dividend, divisor));
}

Count scale_up(Count count, double factor) {
  if (factor == 1) return count;
  const double product = count.real() * factor;
  if (product >= 0x1p63) refuse("a size does not fit in 63 bits ({} x {})", count, factor);
  const double nearest = std::round(product);
  const bool whole = std::abs(product - nearest) <= product * 1e-14;
  return static_cast<std::int64_t>(whole ? nearest : std::ceil(product));
}

}  // namespace shardline
