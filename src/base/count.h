#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace shardline {

/// For totals over a whole cluster, which can pass 2^63. The product of two Counts always fits.
__extension__ using WideCount = __int128;

namespace detail {
[[noreturn]] void throw_overflow(std::int64_t left, char operation, std::int64_t right);
[[noreturn]] void throw_inexact(std::int64_t dividend, std::int64_t divisor);
}  // namespace detail

/// A whole number of bytes, elements, layers or GPUs. Arithmetic throws instead of wrapping, and there is
/// no `/`: each division says how it rounds.
class Count {
 public:
  constexpr Count() = default;
  constexpr Count(std::int64_t value) : value_(value) {}  // NOLINT(*-explicit-*): literals are counts

  [[nodiscard]] constexpr std::int64_t value() const { return value_; }
  [[nodiscard]] constexpr double real() const { return static_cast<double>(value_); }
  [[nodiscard]] constexpr std::size_t index() const { return static_cast<std::size_t>(value_); }
  [[nodiscard]] constexpr WideCount wide() const { return value_; }

  friend constexpr auto operator<=>(Count, Count) = default;

  friend constexpr Count operator+(Count a, Count b) {
    std::int64_t sum = 0;
    if (__builtin_add_overflow(a.value_, b.value_, &sum)) detail::throw_overflow(a.value_, '+', b.value_);
    return sum;
  }
  friend constexpr Count operator-(Count a, Count b) {
    std::int64_t rest = 0;
    if (__builtin_sub_overflow(a.value_, b.value_, &rest)) detail::throw_overflow(a.value_, '-', b.value_);
    return rest;
  }
  friend constexpr Count operator*(Count a, Count b) {
    std::int64_t product = 0;
    if (__builtin_mul_overflow(a.value_, b.value_, &product)) detail::throw_overflow(a.value_, 'x', b.value_);
    return product;
  }
  friend constexpr Count operator%(Count a, Count b) { return a.value_ % b.value_; }

  constexpr Count& operator+=(Count other) { return *this = *this + other; }
  constexpr Count& operator-=(Count other) { return *this = *this - other; }
  constexpr Count& operator*=(Count other) { return *this = *this * other; }
  constexpr Count& operator++() { return *this += 1; }

 private:
  std::int64_t value_ = 0;
};

constexpr bool divides(Count divisor, Count dividend) { return dividend % divisor == 0; }
constexpr Count floor_div(Count a, Count b) { return a.value() / b.value(); }
constexpr Count ceil_div(Count a, Count b) { return floor_div(a, b) + (divides(b, a) ? 0 : 1); }
constexpr Count round_up(Count a, Count multiple) { return ceil_div(a, multiple) * multiple; }

/// For divisions that validation has already shown to be exact.
constexpr Count exact_div(Count a, Count b) {
  if (!divides(b, a)) detail::throw_inexact(a.value(), b.value());
  return floor_div(a, b);
}

template <class Container>
constexpr Count count_of(const Container& items) {
  return static_cast<std::int64_t>(items.size());
}

/// `count * factor`, rounded up. A product within rounding error of a whole number is that number.
Count scale_up(Count count, double factor);

}  // namespace shardline
