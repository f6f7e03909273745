#include "calibrate/constants.h"

namespace shardline {

std::vector<Constant> kernel_constants(Cluster& cluster) {
  return {{"matmul_efficiency", &cluster.matmul_efficiency, 0.05, 1},
          {"memory_efficiency", &cluster.memory_efficiency, 0.05, 1},
          {"launch_us", &cluster.launch_us, 0.1, 1000}};
}

std::vector<Constant> attention_constants(Cluster& cluster) {
  return {{"attention_efficiency", &cluster.attention_efficiency, 0.05, 1}};
}

std::vector<Constant> nvlink_constants(Cluster& cluster) {
  return {{"nvlink_efficiency", &cluster.nvlink_efficiency, 0.05, 1},
          {"nvlink_latency_us", &cluster.nvlink_latency_us, 0.01, 100},
          {"collective_latency_us", &cluster.collective_latency_us, 0.1, 1000}};
}

std::vector<Constant> nic_constants(Cluster& cluster) {
  return {{"nic_efficiency", &cluster.nic_efficiency, 0.05, 1},
          {"nic_latency_us", &cluster.nic_latency_us, 0.1, 1000}};
}

std::vector<Constant> step_constants(Cluster& cluster) {
  return {{"matmul_efficiency", &cluster.matmul_efficiency, 0.05, 1}};
}

std::vector<Constant> step_constants(Framework& /*framework*/) { return {}; }

std::vector<Constant> allocator_constants(Framework& framework) {
  return {{"allocator_slack", &framework.allocator_slack, 0.001, 2},
          {"allocator_holes", &framework.allocator_holes, 0.01, 5},
          {"allocator_stream_holds", &framework.allocator_stream_holds, 0.001, 1}};
}

}  // namespace shardline
