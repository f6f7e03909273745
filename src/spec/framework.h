#pragma once

#include <cstdint>
#include <string>

#include "base/count.h"
#include "base/enum.h"
#include "spec/plan.h"

namespace shardline {

/// When gradients are kept in fp32, unless the plan says otherwise.
enum class Fp32Gradients : std::uint8_t { always, with_bf16, never };
constexpr auto names_of(Fp32Gradients /*tag*/) { return name_list("always", "with_bf16", "never"); }

/// Work that runs as one kernel where plain PyTorch modules would run several. With `norm_linear`, a norm
/// that feeds just one projection is part of that module, so selective recompute cannot repeat it alone.
enum class Fusion : std::uint8_t {
  projections,
  norm,
  rope,
  activation,
  softmax,
  gradient_accumulation,
  norm_linear
};
constexpr auto names_of(Fusion /*tag*/) {
  return name_list("projections", "norm", "rope", "activation", "softmax", "gradient_accumulation",
                   "norm_linear");
}

enum class Feature : std::uint8_t {
  tp,
  sp,
  pp,
  vpp,
  cp,
  ep,
  zero1,
  zero2,
  zero3,
  zero_bubble,
  experts_without_sp,
  tp_above_kv_heads
};
constexpr auto names_of(Feature /*tag*/) {
  return name_list("tp", "sp", "pp", "vpp", "cp", "ep", "zero1", "zero2", "zero3", "zero_bubble",
                   "experts_without_sp", "tp_above_kv_heads");
}

/// A table in rules/ of what a framework cannot launch, beyond its missing features.
enum class LaunchRules : std::uint8_t { none, megatron, torchtitan, torchtitan_0_2, deepspeed };
constexpr auto names_of(LaunchRules /*tag*/) {
  return name_list("none", "megatron", "torchtitan", "torchtitan-0.2", "deepspeed");
}

/// What a training framework does. The engine asks for these behaviours and never for the name.
struct Framework {
  std::string name;
  Plan defaults;  ///< what a plan is before the user's keys
  EnumSet<Feature> features;
  LaunchRules launch_rules = LaunchRules::none;
  EnumSet<Fusion> fusions;

  Count vocab_multiple = 1;  ///< the vocabulary is padded to a multiple of this times tp
  bool in_place_loss = false;
  bool loss_copies_logits = false;  ///< the in-place loss subtracts the maximum into a second fp32 tensor

  bool backward_gathers_again = false;  ///< under SP, only the shard of a linear layer's input is saved
  bool async_tp_backward = false;       ///< TP collectives run beside the backward products
  bool recompute_stops_early = false;   ///< only what backward reads is made again
  bool scatter_gather_sends = false;    ///< without SP, TP ranks send a slice each and gather on arrival
  bool overlaps_interleaved_sends = false;

  Fp32Gradients fp32_gradients = Fp32Gradients::always;
  bool fp32_parameters = false;          ///< no master copy: fp32 weights are cast for each use
  bool keeps_half_gradients = false;     ///< gradients in the compute type stay beside the fp32 ones
  bool frees_gradients = false;          ///< gradients exist only from backward to the optimizer step
  bool zero1_all_reduces = false;        ///< ZeRO-1 all-reduces gradients where a reduce-scatter would do
  bool zero2_shards_weights = false;     ///< ZeRO-2 is ZeRO-3 without resharding
  bool pads_each_parameter = false;      ///< sharding pads the rows of each weight, not one flat buffer
  bool pipeline_stays_gathered = false;  ///< with pp > 1, weights are gathered and reduced once per step

  bool dummy_gradients = false;  ///< fused accumulation still hands autograd a tensor of each weight's shape

  bool portable_attention = false;  ///< its flash kernel is not written for each GPU

  // What the framework adds to the kernels' and collectives' own time. The defaults add nothing.
  double host_us_per_op = 0;
  double host_us_per_expert = 0;  ///< more, for each matrix of a grouped product
  double routing_us = 0;          ///< per expert layer and pass: the host waits for the token counts
  double handover_us = 0;         ///< per pipeline send
  double step_overhead_ms = 0;
  double streaming_passes = 1;  ///< real traffic of elementwise work over the compulsory one
  double optimizer_passes = 1;
  double nvlink_stretch = 1;  ///< in training, ranks arrive at different times
  double nic_stretch = 1;
  double send_stretch = 1;  ///< of pipeline sends
  double overlap_cost = 0;  ///< share of hidden communication's time that the kernels beside it lose

  // The error of step time that four in five published runs stay within; 0: there are no such runs.
  double dense_step_error = 0;
  double expert_step_error = 0;

  // Reserved but unallocated memory, as shares of what AllocatorLoad names.
  double allocator_slack = 0;         ///< of the short-lived tensors
  double allocator_holes = 0;         ///< of the largest tensor
  double allocator_stream_holds = 0;  ///< of one forward pass's TP buffers

  bool operator==(const Framework&) const = default;
};

}  // namespace shardline
