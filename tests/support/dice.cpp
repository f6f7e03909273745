#include "support/dice.h"

namespace shardline {

int Dice::between(int least, int most) {
  state_ = state_ * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator
  return least + static_cast<int>((state_ >> 33U) % static_cast<std::uint64_t>(most - least + 1));
}

}  // namespace shardline
