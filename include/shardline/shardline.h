#pragma once

// The whole public interface of the library; it needs C++17. Within `v1`, functions and trailing fields may
// be added, and nothing is changed or removed.
//
// A scenario is JSON text, as in a scenario file. Paths in it are relative to the working directory.
// Any function may be called from several threads at once.

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace shardline::v1 {

/// The scenario is wrong, or a file that it names cannot be read. The message gives the place and the fix.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Estimate {
  bool fits = false;
  std::int64_t parameters = 0;
  std::int64_t reserved_bytes = 0;   ///< on the fullest GPU, as torch.cuda.max_memory_reserved
  std::int64_t usable_bytes = 0;     ///< of one GPU
  std::int64_t max_micro_batch = 0;  ///< the largest that fits, or 0
  double step_seconds = 0;
  double tokens_per_second = 0;
  double mfu = 0;  ///< a fraction
  std::vector<std::string> warnings;
  std::string json;         ///< every figure, as `shardline estimate --json` prints it
  bool launchable = false;  ///< if not, `warnings` names the rules of the framework that the plan breaks
};

/// Memory, traffic and step time of one plan. A plan that does not fit is an answer, not an Error.
Estimate estimate(std::string_view scenario);

/// Searches the plan keys that the scenario leaves out, or gives as lists or ranges; the plan must give
/// `gpus`. Returns at most `top` complete scenarios that fit, with the most tokens per second first.
std::vector<std::string> sweep(std::string_view scenario, std::size_t top = 10, std::size_t threads = 1);

/// As "0.1.0".
std::string_view version();

}  // namespace shardline::v1
