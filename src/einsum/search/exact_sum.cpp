#include "einsum/search/exact_sum.h"

#include <boost/multiprecision/cpp_int.hpp>

namespace shardline {

bool is_less(const SumOfProducts& left, const SumOfProducts& right) {
  const auto value = [](const SumOfProducts& terms) {
    boost::multiprecision::cpp_int sum = 0;
    for (const std::vector<Count>& factors : terms) {
      boost::multiprecision::cpp_int product = 1;
      for (const Count factor : factors) product *= factor.value();
      sum += product;
    }
    return sum;
  };
  return value(left) < value(right);
}

}  // namespace shardline
