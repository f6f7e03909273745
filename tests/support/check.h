#pragma once

#include <doctest/doctest.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <ostream>
#include <string>

#include "base/count.h"

namespace shardline {

inline std::ostream& operator<<(std::ostream& out, Count count) { return out << count.value(); }

/// Checks that `action` throws an InputError whose message holds each of `words`.
void check_refused(const std::function<void()>& action, std::initializer_list<std::string> words);

/// Checks that `text` holds each of `words`.
void check_holds(const std::string& text, std::initializer_list<std::string> words);

inline doctest::Approx near(double value, double tolerance = 1e-9) {
  return doctest::Approx(value).epsilon(tolerance).scale(0);
}

/// Seeded choices that are the same with every standard library.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : state_(seed) {}

  int between(int least, int most);
  double real(double least, double most) { return least + (most - least) * between(0, 1'000'000) / 1e6; }
  bool coin() { return between(0, 1) == 1; }

  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, static_cast<int>(choices.size()) - 1)];
  }

 private:
  std::uint64_t state_;
};

}  // namespace shardline
