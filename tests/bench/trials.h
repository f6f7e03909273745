#pragma once

// Runs a launcher in the emulator on random data, and compares its result with sums in fp64. Each trial
// returns what went wrong, or nothing. An emulator::Run must exist.

#include <map>
#include <string>

#include "bench/emulator/emulator.h"
#include "bench/kernels/kernels.h"

namespace shardline::gpu {

struct Trial {
  emulator::Run& run;  ///< counts the sectors of the first operand if `count_sectors`
  Element element = Element::fp32;
  bool count_sectors = false;
};

struct ReductionCase {
  std::int64_t n = 0;
  int shift = 0;  ///< elements between a sector's start and the operand's
  int sms = 1;
};

struct MatvecCase {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  bool row_major = true;
  int a_shift = 0;
  int x_shift = 0;
  int sms = 1;
};

/// Dense tensors, with one letter for each dimension, outermost first.
struct ContractionCase {
  std::string a;
  std::string b;
  std::string c;
  std::map<char, std::int64_t> sizes;
  int a_shift = 0;
  int b_shift = 0;
  int sms = 1;
  int c_shift = 0;
};

std::string try_kernel(decltype(reduce) launcher, ReductionRung rung, const Trial& trial,
                       const ReductionCase& problem);
std::string try_kernel(decltype(matvec) launcher, MatvecRung rung, const Trial& trial,
                       const MatvecCase& problem);
std::string try_kernel(decltype(contract) launcher, ContractionRung rung, const Trial& trial,
                       const ContractionCase& problem);

}  // namespace shardline::gpu
