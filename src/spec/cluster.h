#pragma once

#include <string>

#include "base/count.h"
#include "spec/dtype.h"

namespace shardline {

/// One kind of GPU in its node and fabric. Fields are in the units of the cluster file.
struct Cluster {
  std::string name;

  Count memory_mib;   ///< the driver's total
  Count runtime_mib;  ///< held outside the framework's allocator: CUDA context and NCCL
  double memory_gb_per_s = 0;
  double fp32_tflops = 0;  ///< dense peaks; 0 where the GPU lacks the type
  double fp16_tflops = 0;
  double bf16_tflops = 0;
  double fp8_tflops = 0;
  Count sms;
  Count l2_mib;

  double fp64_tflops = 0;      ///< this group is optional: 0 where the figure is not stated
  Count shared_kib;            ///< per SM
  double shared_gb_per_s = 0;  ///< all SMs together
  double l2_gb_per_s = 0;
  double host_gb_per_s = 0;  ///< per GPU and direction
  Count l2_block_bytes;      ///< the unit in which each level is read
  Count memory_block_bytes;
  Count host_block_bytes;

  double matmul_efficiency = 1;     ///< share of the peak that a large product reaches
  double attention_efficiency = 1;  ///< the same for fused attention
  double memory_efficiency = 1;     ///< share of the bandwidth that a streaming kernel reaches
  double launch_us = 0;             ///< device time of an empty kernel

  Count gpus_per_node;
  Count nvlink_domain;         ///< GPUs that reach each other without a NIC
  double nvlink_gb_per_s = 0;  ///< per GPU and direction
  double nvlink_efficiency = 1;
  double nvlink_latency_us = 0;  ///< per hop

  double node_gbit_per_s = 0;  ///< all NICs of a node together, per direction
  double nic_efficiency = 1;
  double nic_latency_us = 0;    ///< per hop
  Count nodes_per_leaf;         ///< nodes that reach each other without a spine; 0: all
  double oversubscription = 1;  ///< of the leaves' uplinks

  double collective_latency_us = 0;  ///< per call

  bool operator==(const Cluster&) const = default;
};

/// Refuses fields that contradict each other.
void check_cluster(const Cluster& cluster);

/// The GPUs that a job uses of each NVLink domain. Where a domain is a rack of nodes, the job is cut into
/// equal segments, one per rack, if those fill more than half of it: 256 GPUs take 64 of each NVL72.
Count domain_in_use(const Cluster& cluster, Count gpus);

bool supports(const Cluster& cluster, DType dtype);

/// FLOP/s of matrix products. A narrow type that the GPU lacks runs at the rate of the next wider one.
double peak_flops(const Cluster& cluster, DType dtype);

inline double memory_bytes_per_s(const Cluster& cluster) { return cluster.memory_gb_per_s * 1e9; }

/// FLOPs per byte above which a kernel is bound by compute.
inline double machine_balance(const Cluster& cluster, DType dtype) {
  return peak_flops(cluster, dtype) / memory_bytes_per_s(cluster);
}

}  // namespace shardline
