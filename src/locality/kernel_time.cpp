#include "locality/kernel_time.h"

#include <algorithm>

namespace shardline {
namespace {

KernelTime roofline(const Cluster& cluster, double compute_seconds, double bytes) {
  const double memory = bytes / (memory_bytes_per_s(cluster) * cluster.memory_efficiency);
  const double launch = cluster.launch_us * 1e-6;
  return {launch + std::max(compute_seconds, memory), compute_seconds, memory, launch};
}

}  // namespace

Bound KernelTime::bound() const {
  if (launch_seconds > std::max(compute_seconds, memory_seconds)) return Bound::launch;
  return compute_seconds >= memory_seconds ? Bound::compute : Bound::memory;
}

KernelTime matmul_time(const Cluster& cluster, const MatmulShape& shape) {
  return roofline(cluster, shape.flops() / (peak_flops(cluster, shape.dtype) * cluster.matmul_efficiency),
                  shape.bytes());
}

KernelTime attention_time(const Cluster& cluster, const AttentionShape& shape, double bytes) {
  return roofline(cluster, shape.flops() / (peak_flops(cluster, shape.dtype) * cluster.attention_efficiency),
                  bytes);
}

KernelTime streaming_time(const Cluster& cluster, double flops, double bytes) {
  return roofline(cluster, flops / peak_flops(cluster, DType::fp32), bytes);
}

}  // namespace shardline
