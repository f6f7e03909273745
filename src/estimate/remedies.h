#pragma once

#include <string>
#include <vector>

#include "parallel/layout.h"
#include "spec/cluster.h"

namespace shardline {

/// One change to a plan that makes it fit, with the same global batch.
struct Remedy {
  std::string key;
  std::string value;
  Count dp;  ///< after the change: a larger tp, pp or cp takes its GPUs from dp
  Count reserved_bytes;
  double seconds = 0;
};

/// For each key that can help, its least change that fits. Fastest first.
std::vector<Remedy> find_remedies(const Cluster& cluster, const Layout& layout, Count max_micro_batch);

}  // namespace shardline
