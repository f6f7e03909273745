#pragma once

#include <cstdint>
#include <initializer_list>

namespace shardline {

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
