#pragma once

#include <cstdint>

namespace shardline {

/// SplitMix64: fast, and the same with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t mixed = state_ += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30U)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27U)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31U);
  }

  /// In (0, 1).
  double uniform() { return (static_cast<double>(bits() >> 12U) + 0.5) * 0x1p-52; }

 private:
  std::uint64_t state_;
};

/// A hash of two numbers that depends on their order.
inline std::uint64_t hash_pair(std::uint64_t first, std::uint64_t second) {
  return Random(Random(first).bits() ^ second).bits();
}

}  // namespace shardline
