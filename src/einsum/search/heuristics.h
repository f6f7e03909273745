#pragma once

#include "einsum/search/tree.h"

namespace shardline {

/// SplitMix64: fast, and the same with every standard library.
class SearchRandom {
 public:
  explicit SearchRandom(std::uint64_t seed) : state_(seed) {}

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

/// Always joins the neighbours whose result is smallest against their own sizes. `noise` blurs that choice,
/// in powers of two.
Tree greedy_tree(const Network& network, double noise, SearchRandom& random);

/// Temperatures are in powers of two of a pair of steps' cost.
struct Cooling {
  double hot = 0;
  double cold = 0;
  std::int64_t sweeps = 0;  ///< each tries one rotation at every node
};

/// Simulated annealing over rotations, (AB)C to (AC)B. It lowers FLOPs, and for the goal's sake the largest
/// intermediate.
void anneal(Tree& tree, const Goal& goal, const Cooling& cooling, SearchRandom& random);

/// Solves pieces of up to `piece_leaves` subtrees exactly, the costliest first, until none improves or the
/// work is spent.
void refine(Tree& tree, const Goal& goal, std::size_t piece_leaves, std::int64_t most_work,
            SearchRandom& random);

}  // namespace shardline
