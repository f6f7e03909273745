#pragma once

// A copy of the kernels in which one fault at a time can be switched on. faults.cmake makes it.

#include <string_view>
#include <vector>

#include "bench/kernels/kernels.h"

namespace shardline::gpu {

struct Fault {
  std::string_view source;  ///< a file of src/bench/kernels, without its .cu
  std::string_view name;
};

std::vector<Fault> faults();

inline int planted_fault = -1;  ///< a place in that list

decltype(reduce) faulty_reduce;
decltype(matvec) faulty_matvec;
decltype(contract) faulty_contract;

}  // namespace shardline::gpu
