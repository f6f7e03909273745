#pragma once

// The keys of the file formats. Readers, writers and command-line flags all walk these tables, so a new key
// is one line here. `visit_keys(object, visit)` calls `visit(Key, field)` for each key.

#include <concepts>
#include <string_view>
#include <type_traits>

#include "spec/scenario.h"

namespace shardline {

struct Key {
  std::string_view name;
  std::string_view help;
  double least = 0;  ///< range of a number, or of the numbers in a list
  double most = 0;
  bool required = false;
};

constexpr bool kRequired = true;
constexpr double kMaxLayers = 1 << 14;
constexpr double kMaxWidth = 1 << 24;
constexpr double kMaxHeads = 1 << 16;
constexpr double kMaxExperts = 1 << 20;
constexpr double kMaxSeq = 1 << 28;
constexpr double kMaxMtpLayers = 64;
constexpr double kMaxStages = 1 << 10;
constexpr double kMaxPrice = 1e6;
constexpr double kMaxFabricNodes = 1 << 19;

template <class T, class Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

void visit_keys(MaybeConst<Moe> auto& moe, auto&& visit) {
  visit({"experts", "routed experts per layer", 1, kMaxExperts, kRequired}, moe.experts);
  visit({"top_k", "experts per token", 1, kMaxExperts, kRequired}, moe.top_k);
  visit({"expert_ffn", "width of an expert", 1, kMaxWidth, kRequired}, moe.expert_ffn);
  visit({"shared_experts", "experts that every token passes", 0, kMaxHeads}, moe.shared_experts);
  visit({"shared_ffn", "width of a shared expert", 1, kMaxWidth}, moe.shared_ffn);
  visit({"shared_gate", "a learned gate scales the shared experts"}, moe.shared_gate);
  visit({"dense_layers", "leading layers without experts", 0, kMaxLayers}, moe.dense_layers);
  visit({"every", "only every n-th layer has experts", 1, kMaxLayers}, moe.every);
  visit({"dense_at", "further layers without experts", 0, kMaxLayers}, moe.dense_at);
  visit({"latent", "width of a token inside the routed experts", 1, kMaxWidth}, moe.latent);
  visit({"branch_norms", "router, routed and shared experts have their own norms"}, moe.branch_norms);
  visit({"groups", "groups of experts, for limited routing", 1, kMaxExperts}, moe.groups);
  visit({"groups_per_token", "groups that a token picks its experts from", 1, kMaxExperts},
        moe.groups_per_token);
}

void visit_keys(MaybeConst<Mla> auto& mla, auto&& visit) {
  visit({"q_rank", "width of the query latent, 0 for none", 0, kMaxWidth}, mla.q_rank);
  visit({"kv_rank", "width of the key-value latent", 1, kMaxWidth, kRequired}, mla.kv_rank);
  visit({"rope_dim", "rotary part of a query or key head", 1, kMaxHeads, kRequired}, mla.rope_dim);
  visit({"nope_dim", "the rest of a query or key head", 1, kMaxHeads, kRequired}, mla.nope_dim);
  visit({"v_dim", "width of a value head", 1, kMaxHeads, kRequired}, mla.v_dim);
}

void visit_keys(MaybeConst<SlidingWindow> auto& window, auto&& visit) {
  visit({"size", "tokens that a query sees", 1, kMaxSeq, kRequired}, window.size);
  visit({"every", "every n-th layer has full attention, 0 for none", 0, kMaxLayers}, window.every);
  visit({"full_at", "further layers with full attention", 0, kMaxLayers}, window.full_at);
  visit({"chunked", "fixed chunks in place of a moving window"}, window.chunked);
  visit({"kv_heads", "key and value heads of these layers", 1, kMaxHeads}, window.kv_heads);
  visit({"head_dim", "width of a head in these layers", 1, kMaxHeads}, window.head_dim);
  visit({"sinks", "attention sinks in these layers alone"}, window.sinks);
}

void visit_keys(MaybeConst<Mamba> auto& mamba, auto&& visit) {
  visit({"inner", "channels of the scan", 1, kMaxWidth, kRequired}, mamba.inner);
  visit({"state", "state values per channel", 1, kMaxHeads, kRequired}, mamba.state);
  visit({"dt_rank", "width that the step size is made from", 1, kMaxHeads, kRequired}, mamba.dt_rank);
  visit({"conv", "tokens that the convolution sees", 1, kMaxHeads}, mamba.conv);
  visit({"conv_bias", "the convolution has a bias"}, mamba.conv_bias);
  visit({"bias", "the projections in and out have biases"}, mamba.bias);
  visit({"norms", "norms on the step size, B and C"}, mamba.norms);
}

void visit_keys(MaybeConst<Mamba2> auto& mamba, auto&& visit) {
  visit({"heads", "heads of the scan", 1, kMaxHeads, kRequired}, mamba.heads);
  visit({"head_dim", "channels of a head", 1, kMaxHeads, kRequired}, mamba.head_dim);
  visit({"state", "state values per channel", 1, kMaxHeads, kRequired}, mamba.state);
  visit({"groups", "groups of heads that share B and C", 1, kMaxHeads}, mamba.groups);
  visit({"conv", "tokens that the convolution sees", 1, kMaxHeads}, mamba.conv);
  visit({"chunk", "tokens per chunk of the scan", 1, kMaxHeads}, mamba.chunk);
  visit({"conv_bias", "the convolution has a bias"}, mamba.conv_bias);
  visit({"bias", "the projections in and out have biases"}, mamba.bias);
}

void visit_keys(MaybeConst<Delta> auto& delta, auto&& visit) {
  visit({"heads", "value heads", 1, kMaxHeads, kRequired}, delta.heads);
  visit({"key_heads", "query and key heads", 1, kMaxHeads, kRequired}, delta.key_heads);
  visit({"key_dim", "width of a query or key head", 1, kMaxHeads, kRequired}, delta.key_dim);
  visit({"value_dim", "width of a value head", 1, kMaxHeads, kRequired}, delta.value_dim);
  visit({"conv", "tokens that the convolution sees", 1, kMaxHeads}, delta.conv);
}

void visit_keys(MaybeConst<Indexer> auto& indexer, auto&& visit) {
  visit({"heads", "query heads, which share one key", 1, kMaxHeads, kRequired}, indexer.heads);
  visit({"head_dim", "width of a head", 1, kMaxHeads, kRequired}, indexer.head_dim);
  visit({"top_k", "keys that it chooses for a query", 1, kMaxSeq, kRequired}, indexer.top_k);
}

void visit_keys(MaybeConst<Compression> auto& sizes, auto&& visit) {
  visit({"q_rank", "width of the query latent", 1, kMaxWidth, kRequired}, sizes.q_rank);
  visit({"out_groups", "groups of heads in the output projection", 1, kMaxHeads, kRequired},
        sizes.out_groups);
  visit({"out_rank", "width that a group is projected to", 1, kMaxWidth, kRequired}, sizes.out_rank);
  visit({"ratio", "tokens per entry in a compressed layer", 1, kMaxHeads}, sizes.ratio);
  visit({"sparse_ratio", "tokens per entry in a compressed_sparse layer", 1, kMaxHeads}, sizes.sparse_ratio);
}

void visit_keys(MaybeConst<LayerEmbedding> auto& table, auto&& visit) {
  visit({"dim", "values per token and layer", 1, kMaxHeads, kRequired}, table.dim);
  visit({"vocab", "rows of its table", 1, kMaxWidth, kRequired}, table.vocab);
}

void visit_keys(MaybeConst<LayerSpec> auto& layer, auto&& visit) {
  visit({"mixer", "the part that mixes tokens"}, layer.mixer);
  visit({"feed_forward", "the part that works on each token"}, layer.feed_forward);
  visit({"shares", "it takes an earlier layer's keys and values, or choice of keys"}, layer.shares);
  visit({"ffn", "width of its MLP, if not the model's", 1, kMaxWidth}, layer.ffn);
}

void visit_keys(MaybeConst<LayerRun> auto& run, auto&& visit) {
  visit_keys(run.layer, visit);
  visit({"count", "such layers in a row", 1, kMaxLayers}, run.count);
}

void visit_keys(MaybeConst<Model> auto& model, auto&& visit) {
  visit({"name", "shown in reports"}, model.name);
  visit({"layers", "transformer layers", 1, kMaxLayers, kRequired}, model.layers);
  visit({"hidden", "width of the residual stream", 1, kMaxWidth, kRequired}, model.hidden);
  visit({"heads", "query heads", 1, kMaxHeads, kRequired}, model.heads);
  visit({"kv_heads", "key and value heads", 1, kMaxHeads}, model.kv_heads);
  visit({"head_dim", "width of a head", 1, kMaxHeads}, model.head_dim);
  visit({"ffn", "width of the dense MLP", 1, kMaxWidth}, model.ffn);
  visit({"vocab", "vocabulary before padding", 1, kMaxWidth, kRequired}, model.vocab);
  visit({"gated", "MLPs have a gate (SwiGLU, GeGLU)"}, model.gated);
  visit({"tied", "the head shares the embedding's weights"}, model.tied);
  visit({"biases", "linear layers that have a bias"}, model.biases);
  visit({"norm", "kind of norm"}, model.norm);
  visit({"block", "where a layer's norms stand"}, model.block);
  visit({"qk_norm", "norm on queries and keys"}, model.qk_norm);
  visit({"positions", "position encoding"}, model.positions);
  visit({"learned_positions", "rows of the position table", 1, kMaxSeq}, model.learned_positions);
  visit({"embedding_dim", "width of the embedding", 1, kMaxWidth}, model.embedding_dim);
  visit({"embedding_norm", "a norm follows the embedding"}, model.embedding_norm);
  visit({"final_norm", "a norm precedes the head"}, model.final_norm);
  visit({"attention_sinks", "one learned logit per head"}, model.attention_sinks);
  visit({"moe", "mixture of experts"}, model.moe);
  visit({"mla", "multi-head latent attention"}, model.mla);
  visit({"sliding_window", "windowed attention"}, model.sliding_window);
  visit({"mtp_layers", "multi-token prediction layers", 0, kMaxMtpLayers}, model.mtp_layers);
  visit({"pattern", "the layers in order, repeated until there are enough"}, model.pattern);
  visit({"mtp_layer", "the layer inside multi-token prediction"}, model.mtp_layer);
  visit({"v_dim", "width of a value head", 1, kMaxHeads}, model.v_dim);
  visit({"output_gate", "a projection of the input gates attention's result"}, model.output_gate);
  visit({"value_norm", "a weightless norm on each value head"}, model.value_norm);
  visit({"keys_as_values", "full attention has one projection for keys and values"}, model.keys_as_values);
  visit({"mamba", "Mamba 1 layers"}, model.mamba);
  visit({"mamba2", "Mamba 2 layers"}, model.mamba2);
  visit({"delta", "gated_delta and kda layers"}, model.delta);
  visit({"indexer", "chooses the keys of sparse attention"}, model.indexer);
  visit({"compression", "attention over compressed keys, as in DeepSeek-V4"}, model.compression);
  visit({"streams", "residual streams that hyper-connections mix", 1, 64}, model.streams);
  visit({"layer_embedding", "an embedding of each token for each layer"}, model.layer_embedding);
  visit({"activation_parameters", "learned scalars of an MLP's nonlinearity", 0, kMaxHeads},
        model.activation_parameters);
  visit({"head", "what follows the last layer"}, model.head);
  visit({"labels", "of a head with scores", 1, kMaxWidth}, model.labels);
  visit({"towers_left_out", "encoders of a multimodal model, which are not priced"}, model.towers_left_out);
}

void visit_keys(MaybeConst<FabricFault> auto& fault, auto&& visit) {
  visit({"at", "rank7, rank7.nvlink, node3.nic5, leaf2.up0 or spine4.up1", 0, 0, kRequired}, fault.at);
  visit({"speed", "share that is left, 0 for a dead cable", 0, 1, kRequired}, fault.speed);
}

/// Those of a cluster's keys that describe its network. `simulate` also takes them as flags.
void visit_network_keys(MaybeConst<Cluster> auto& cluster, auto&& visit) {
  auto& fabric = cluster.fabric;
  visit({"node_gbit_per_s", "all NICs of a node together", 1e-3, 1e9, kRequired}, cluster.node_gbit_per_s);
  visit({"nics_per_node", "NICs that share that speed", 1, 1024}, fabric.nics_per_node);
  visit({"topology", "how NICs are wired to leaves"}, fabric.topology);
  visit({"switch_ports", "ports of a switch, at the NICs' speed", 2, 4096}, fabric.switch_ports);
  visit({"nodes_per_leaf", "nodes that talk without a spine", 1, kMaxGpus}, cluster.nodes_per_leaf);
  visit({"oversubscription", "of the leaves' uplinks", 1, 1e3}, cluster.oversubscription);
  visit({"nodes_per_pod", "nodes that talk without a core", 1, kMaxGpus}, fabric.nodes_per_pod);
  visit({"spine_oversubscription", "of the spines' uplinks", 1, 1e3}, fabric.spine_oversubscription);
  visit({"routing", "how a flow chooses its uplinks"}, fabric.routing);
  visit({"queue_pairs", "per connection, each hashed by itself", 1, 64}, fabric.queue_pairs);
  visit({"seed", "of ecmp and of scattered nodes", 0, 1e15}, fabric.seed);
  visit({"placement", "which nodes the job gets"}, fabric.placement);
  visit({"nodes", "or their numbers, in rank order", 0, kMaxFabricNodes - 1}, fabric.nodes);
  visit({"cluster_nodes", "nodes of the whole fabric", 1, kMaxFabricNodes}, fabric.cluster_nodes);
  visit({"faults", "slow or dead parts, as leaf2.up0=0,rank7=0.8"}, fabric.faults);
}

void visit_keys(MaybeConst<Cluster> auto& cluster, auto&& visit) {
  constexpr double least = 1e-3;
  constexpr double most = 1e9;
  visit({"name", "shown in reports"}, cluster.name);
  visit({"die", "the chip, as hopper: GPUs of one die share their kernels"}, cluster.die);
  visit({"has_runs", "measured training runs check this GPU"}, cluster.has_runs);
  visit({"memory_mib", "device memory", 1, most, kRequired}, cluster.memory_mib);
  visit({"runtime_mib", "CUDA context and NCCL buffers", 0, most}, cluster.runtime_mib);
  visit({"memory_gb_per_s", "device memory bandwidth", least, most, kRequired}, cluster.memory_gb_per_s);
  visit({"fp32_tflops", "dense fp32 peak", least, most, kRequired}, cluster.fp32_tflops);
  visit({"fp16_tflops", "dense fp16 peak", 0, most}, cluster.fp16_tflops);
  visit({"bf16_tflops", "dense bf16 peak", 0, most}, cluster.bf16_tflops);
  visit({"fp8_tflops", "dense fp8 peak", 0, most}, cluster.fp8_tflops);
  visit({"mxfp8_tflops", "dense MXFP8 peak", 0, most}, cluster.mxfp8_tflops);
  visit({"nvfp4_tflops", "dense NVFP4 peak", 0, most}, cluster.nvfp4_tflops);
  visit({"sms", "streaming multiprocessors", 1, 1e6, kRequired}, cluster.sms);
  visit({"l2_mib", "L2 cache", 1, 1e6, kRequired}, cluster.l2_mib);
  visit({"fp64_tflops", "dense fp64 peak", 0, most}, cluster.fp64_tflops);
  visit({"compute_capability", "NVIDIA's number for the GPU, 0 if unknown", 0, 100},
        cluster.compute_capability);
  visit({"shared_kib", "shared memory per SM", 0, 1e6}, cluster.shared_kib);
  visit({"shared_gb_per_s", "shared memory bandwidth of all SMs", 0, most}, cluster.shared_gb_per_s);
  visit({"l2_gb_per_s", "L2 bandwidth", 0, most}, cluster.l2_gb_per_s);
  visit({"host_gb_per_s", "host link, per GPU and direction", 0, most}, cluster.host_gb_per_s);
  visit({"l2_block_bytes", "unit of a read from L2", 0, most}, cluster.l2_block_bytes);
  visit({"memory_block_bytes", "unit of a read from device memory", 0, most}, cluster.memory_block_bytes);
  visit({"host_block_bytes", "unit of a read from the host", 0, most}, cluster.host_block_bytes);
  visit({"host_memory_gib", "a node's own memory, 0 if unknown", 0, most}, cluster.host_memory_gib);
  visit({"host_memory_gb_per_s", "what a node's CPUs reach in an update", least, most},
        cluster.host_memory_gb_per_s);
  visit({"gpu_watts", "rated power of one GPU, 0 if unknown", 0, 1e6}, cluster.gpu_watts);
  visit({"price_per_gpu_hour", "in any currency", 0, kMaxPrice}, cluster.price_per_gpu_hour);
  visit({"matmul_efficiency", "share of peak in large products", least, 1}, cluster.matmul_efficiency);
  visit({"attention_efficiency", "share of peak in fused attention", least, 1}, cluster.attention_efficiency);
  visit({"memory_efficiency", "share of bandwidth in streaming", least, 1}, cluster.memory_efficiency);
  visit({"launch_us", "device time of an empty kernel", 0, 1e6}, cluster.launch_us);
  visit({"fp8_speed", "fp8 share of peak over the 16-bit one", least, 10}, cluster.fp8_speed);
  visit({"fp4_speed", "nvfp4 share of peak over the 16-bit one", least, 10}, cluster.fp4_speed);
  visit({"fp32_speed", "fp32 share of peak over the 16-bit one", least, 10}, cluster.fp32_speed);
  visit({"tile_setup_k", "a tile's start and end, in steps along k", 0, 1e6}, cluster.tile_setup_k);
  visit({"small_tile_cost", "loads per edge over area", 0, 1e6}, cluster.small_tile_cost);
  visit({"last_wave_cost", "share of idle SMs that is lost", 0, 1}, cluster.last_wave_cost);
  visit({"throttling", "slowdown of a long product alone", 0, 10}, cluster.throttling);
  visit({"sustained_speed", "in training, over a long kernel alone", least, 2}, cluster.sustained_speed);
  visit({"attention_backward_speed", "backward's rate over forward's", least, 10},
        cluster.attention_backward_speed);
  visit({"attention_memory_speed", "its bandwidth over streaming's", least, 10},
        cluster.attention_memory_speed);
  visit({"attention_launch_us", "an empty attention call", 0, 1e6}, cluster.attention_launch_us);
  visit({"attention_edge_keys", "idle keys per query", 0, 1e6}, cluster.attention_edge_keys);
  visit({"attention_tail_waves", "waves lost at the end", 0, 1e3}, cluster.attention_tail_waves);
  visit({"softmax_flops", "FLOPs that a score's softmax is worth", 0, 1e6}, cluster.softmax_flops);
  visit({"portable_attention_speed", "of a kernel not written for this GPU", least, 1},
        cluster.portable_attention_speed);
  visit({"gpus_per_node", "GPUs that share a node's NICs", 1, 1024, kRequired}, cluster.gpus_per_node);
  visit({"nvlink_domain", "GPUs that talk without a NIC", 1, 1024, kRequired}, cluster.nvlink_domain);
  visit({"mesh", "a domain has a link for each pair of GPUs, and no switch"}, cluster.mesh);
  visit({"link_contention", "n GPUs on PCIe get (2 / n) to this power each", 0, 4}, cluster.link_contention);
  visit({"nvlink_gb_per_s", "per GPU and direction", least, most, kRequired}, cluster.nvlink_gb_per_s);
  visit({"nvlink_efficiency", "share that collectives reach", least, 1}, cluster.nvlink_efficiency);
  visit({"nvlink_latency_us", "per hop", 0, 1e6}, cluster.nvlink_latency_us);
  visit_network_keys(cluster, visit);
  visit({"nic_efficiency", "share that collectives reach", least, 1}, cluster.nic_efficiency);
  visit({"nic_latency_us", "per hop", 0, 1e6}, cluster.nic_latency_us);
  visit({"collective_latency_us", "per call", 0, 1e6}, cluster.collective_latency_us);
  visit({"protocol_setup_us", "more per call, at full bandwidth", 0, 1e6}, cluster.protocol_setup_us);
  visit({"in_switch_efficiency", "share of NVLink with NVLS, 0 for none", 0, 1},
        cluster.in_switch_efficiency);
}

void visit_keys(MaybeConst<Lora> auto& lora, auto&& visit) {
  visit({"rank", "inner width of an adapter", 1, kMaxHeads, kRequired}, lora.rank);
  visit({"targets", "linear layers that get an adapter"}, lora.targets);
  visit({"train", "matrices that train whole"}, lora.train);
  visit({"dropout", "dropout on each adapter's input"}, lora.dropout);
}

void visit_keys(MaybeConst<Plan> auto& plan, auto&& visit) {
  visit({"seq", "tokens per sequence", 1, kMaxSeq, kRequired}, plan.seq);
  visit({"global_batch", "sequences per iteration", 1, kMaxGlobalBatch, kRequired}, plan.global_batch);
  visit({"micro_batch", "sequences per forward pass", 1, kMaxMicroBatch}, plan.micro_batch);
  visit({"gpus", "GPUs in all; a missing dp follows from it", 1, kMaxGpus}, plan.gpus);
  visit({"tp", "tensor-parallel size", 1, kMaxHeads}, plan.tp);
  visit({"pp", "pipeline stages", 1, kMaxStages}, plan.pp);
  visit({"dp", "data-parallel size", 1, kMaxGpus}, plan.dp);
  visit({"cp", "context-parallel size", 1, kMaxHeads}, plan.cp);
  visit({"ep", "expert-parallel size", 1, kMaxHeads}, plan.ep);
  visit({"etp", "tensor-parallel size of the experts", 1, kMaxHeads}, plan.etp);
  visit({"vpp", "chunks per pipeline stage", 1, kMaxStages}, plan.vpp);
  visit({"sp", "sequence parallelism"}, plan.sp);
  visit({"rank_order", "axes from fastest to slowest, as tp-cp-ep-dp-pp"}, plan.rank_order);
  visit({"zero", "ZeRO stage: 1 is the distributed optimizer, 3 is FSDP", 0, 3}, plan.zero);
  visit({"shard", "GPUs that share one copy of the sharded state", 1, kMaxGpus}, plan.shard);
  visit({"reshard", "FSDP frees a block's weights after forward"}, plan.reshard);
  visit({"split", "even, embedding_as_layer, balanced, by_cost, or layer counts", 0, kMaxLayers}, plan.split);
  visit({"schedule", "pipeline schedule"}, plan.schedule);
  visit({"recompute", "activation recomputation"}, plan.recompute);
  visit({"recompute_modules", "what selective recomputes"}, plan.recompute_modules);
  visit({"recompute_layers", "recompute only this many layers per chunk", 1, kMaxLayers},
        plan.recompute_layers);
  visit({"attention", "attention kernel"}, plan.attention);
  visit({"dtype", "compute type"}, plan.dtype);
  visit({"fp8_weights", "hold and gather the matrices in the products' format"}, plan.fp8_weights);
  visit({"grad_dtype", "type in which gradients are kept and reduced"}, plan.grad_dtype);
  visit({"optimizer", "optimizer"}, plan.optimizer);
  visit({"optimizer_dtype", "type of the optimizer's moments"}, plan.optimizer_dtype);
  visit({"cp_comm", "how context parallelism exchanges keys and values"}, plan.cp_comm);
  visit({"dispatch", "how tokens reach their experts"}, plan.dispatch);
  visit({"dispatch_once", "a token travels once per node or GPU, as with DeepEP"}, plan.dispatch_once);
  visit({"fp8_dispatch", "tokens go to their experts in fp8"}, plan.fp8_dispatch);
  visit({"capacity_factor", "pad or drop to this many times an expert's mean load", 0.01, 1e3},
        plan.capacity_factor);
  visit({"imbalance", "load of the busiest expert rank over the mean", 1, 1e3}, plan.imbalance);
  visit({"tp_overlap", "overlap TP collectives with their products"}, plan.tp_overlap);
  visit({"dp_overlap", "overlap gradient and weight traffic with compute"}, plan.dp_overlap);
  visit({"ep_overlap", "overlap expert traffic with another micro-batch"}, plan.ep_overlap);
  visit({"compile", "torch.compile fuses the elementwise work"}, plan.compile);
  visit({"cuda_graphs", "the host replays captured passes"}, plan.cuda_graphs);
  visit({"fused_loss", "cross-entropy in one kernel"}, plan.fused_loss);
  visit({"loss_parallel", "logits stay sharded over TP"}, plan.loss_parallel);
  visit({"dropout", "dropout on attention and residuals"}, plan.dropout);
  visit({"master_weights", "the optimizer updates fp32 weights"}, plan.master_weights);
  visit({"lora", "train adapters only: a rank, or rank:targets as 16:q,v"}, plan.lora);
  visit({"base_dtype", "with lora, quantise the frozen layers"}, plan.base_dtype);
  visit({"kbit_upcast", "PEFT's k-bit preparation: all else is fp32"}, plan.kbit_upcast);
  visit({"fused_optimizer", "Adam is one kernel, with no temporary"}, plan.fused_optimizer);
  visit({"optimizer_in_backward", "each gradient is applied and freed at once"}, plan.optimizer_in_backward);
  visit({"optimizer_paged", "the moments are in paged memory"}, plan.optimizer_paged);
  visit({"offload", "what rests on the host: optimizer, weights, activations"}, plan.offload);
  visit({"offload_share", "share of the saved activations that is offloaded", 0, 1}, plan.offload_share);
  visit({"loss_chunks", "pieces in which the logits are upcast", 1, 1024}, plan.loss_chunks);
  visit({"compiled_loss", "Megatron's own fusion: the plain loss, compiled"}, plan.compiled_loss);
  visit({"fused_head", "head and loss are one chunked op, as in Liger"}, plan.fused_head);
  visit({"expandable_segments", "PyTorch's allocator grows its segments"}, plan.expandable_segments);
}

/// `defaults` is not among these: it is a partial plan, which its reader takes apart.
void visit_keys(MaybeConst<Framework> auto& framework, auto&& visit) {
  visit({"name", "shown in reports"}, framework.name);
  visit({"stands_for", "shown beside the name"}, framework.stands_for);
  visit({"features", "what it can run"}, framework.features);
  visit({"launch_rules", "whose further rules a plan must keep to launch"}, framework.launch_rules);
  visit({"fusions", "what it runs as one kernel"}, framework.fusions);
  visit({"vocab_multiple", "vocabulary padding, times tp", 1, 4096}, framework.vocab_multiple);
  visit({"in_place_loss", "the unfused loss works on one fp32 copy"}, framework.in_place_loss);
  visit({"loss_copies_logits", "it makes a second fp32 copy"}, framework.loss_copies_logits);
  visit({"dummy_gradients", "fused accumulation returns dummy tensors"}, framework.dummy_gradients);
  visit({"backward_gathers_again", "SP saves only a shard"}, framework.backward_gathers_again);
  visit({"async_tp_backward", "TP runs beside backward products"}, framework.async_tp_backward);
  visit({"recompute_stops_early", "only what backward reads is redone"}, framework.recompute_stops_early);
  visit({"scatter_gather_sends", "TP ranks send a slice each"}, framework.scatter_gather_sends);
  visit({"overlaps_interleaved_sends", "sends overlap when vpp > 1"}, framework.overlaps_interleaved_sends);
  visit({"fp32_gradients", "when gradients are fp32"}, framework.fp32_gradients);
  visit({"fp32_parameters", "weights are fp32, with no master copy"}, framework.fp32_parameters);
  visit({"keeps_half_gradients", "16-bit gradients stay too"}, framework.keeps_half_gradients);
  visit({"frees_gradients", "gradients are freed after the step"}, framework.frees_gradients);
  visit({"zero1_all_reduces", "ZeRO-1 all-reduces gradients"}, framework.zero1_all_reduces);
  visit({"zero2_shards_weights", "ZeRO-2 is ZeRO-3 without resharding"}, framework.zero2_shards_weights);
  visit({"pads_each_parameter", "sharding pads each weight's rows"}, framework.pads_each_parameter);
  visit({"pipeline_stays_gathered", "FSDP gathers once with pp > 1"}, framework.pipeline_stays_gathered);
  visit({"zero_engine_from", "first ZeRO stage that DeepSpeed's ZeRO optimizer runs", 0, 3},
        framework.zero_engine_from);
  visit({"autocast", "fp32 weights leave the residual stream in fp32"}, framework.autocast);
  visit({"peft", "fp32 adapters; what trains whole is a copy"}, framework.peft);
  visit({"returns_logits", "a fused loss gets an fp32 copy of the logits"}, framework.returns_logits);
  visit({"foreach_update", "Adam has a temporary of one moment's size"}, framework.foreach_update);
  visit({"bucket_per_rank", "weights in a once-per-step call, per rank", 0, 1e9}, framework.bucket_per_rank);
  visit({"gradient_buckets", "DDP reduces a copy of the gradients"}, framework.gradient_buckets);
  visit({"separate_root_units", "embedding and head are gathered apart"}, framework.separate_root_units);
  visit({"frozen_units_keep_inputs", "FSDP1 holds frozen layers' inputs"},
        framework.frozen_units_keep_inputs);
  visit({"saved_expert_rows", "type in which the experts' results are saved, if they are"},
        framework.saved_expert_rows);
  visit({"cp_copies_output", "with cp, attention's result is saved twice"}, framework.cp_copies_output);
  visit({"host_us_per_gather", "stall of ZeRO-3 per matrix and pass", 0, 1e6}, framework.host_us_per_gather);
  visit({"portable_attention", "its flash kernel is not the GPU's own"}, framework.portable_attention);
  visit({"host_us_per_op", "host time to issue one op", 0, 1e6}, framework.host_us_per_op);
  visit({"host_us_per_routed_op", "more for an op of a router or of experts", 0, 1e6},
        framework.host_us_per_routed_op);
  visit({"routing_us", "stall per expert layer and pass", 0, 1e6}, framework.routing_us);
  visit({"handover_us", "stall per pipeline send", 0, 1e6}, framework.handover_us);
  visit({"step_overhead_ms", "host work between steps", 0, 1e6}, framework.step_overhead_ms);
  visit({"streaming_passes", "real traffic over compulsory, elementwise", 0.1, 100},
        framework.streaming_passes);
  visit({"cast_passes", "a further factor on casts to a quantised type", 1, 100}, framework.cast_passes);
  visit({"permute_passes", "a further factor on that of routers and experts", 1, 100},
        framework.permute_passes);
  visit({"attention_speed", "its flash kernel over the usual one", 0.01, 1}, framework.attention_speed);
  visit({"grouped_speed", "the experts' products over a batched one", 0.01, 1}, framework.grouped_speed);
  visit({"optimizer_passes", "real traffic over compulsory, for the optimizer", 0.1, 100},
        framework.optimizer_passes);
  visit({"nvlink_stretch", "collectives in training over alone", 0.1, 100}, framework.nvlink_stretch);
  visit({"nic_stretch", "the same between domains", 0.1, 100}, framework.nic_stretch);
  visit({"send_stretch", "the same for pipeline sends", 0.1, 100}, framework.send_stretch);
  visit({"tp_stretch", "a further factor on TP's collectives", 0.1, 100}, framework.tp_stretch);
  visit({"all_to_all_stretch", "a further factor on the experts' all-to-all", 0.1, 100},
        framework.all_to_all_stretch);
  visit({"dispatch_stretch", "the only factor on it with dispatch_once", 0.1, 100},
        framework.dispatch_stretch);
  visit({"host_us_per_expert", "host time per matrix of a grouped product", 0, 1e6},
        framework.host_us_per_expert);
  visit({"overlap_cost", "share of hidden traffic that slows kernels", 0, 1}, framework.overlap_cost);
  visit({"dense_step_error", "error that 4 in 5 dense runs stay within", 0, 10}, framework.dense_step_error);
  visit({"expert_step_error", "the same with experts", 0, 10}, framework.expert_step_error);
  visit({"measured_dies", "the chips of those runs, as \"ampere hopper\""}, framework.measured_dies);
  visit({"measured_kinds", "their mixers and number types, as \"attention bf16\""}, framework.measured_kinds);
  visit({"measured_gpus", "the GPUs of the largest of those runs", 0, kMaxGpus}, framework.measured_gpus);
  visit({"allocator_slack", "reserve over short-lived tensors", 0, 10}, framework.allocator_slack);
  visit({"allocator_holes", "reserve over the largest tensor", 0, 10}, framework.allocator_holes);
  visit({"allocator_stream_holds", "reserve over recent layers' TP buffers", 0, 10},
        framework.allocator_stream_holds);
}

namespace detail {
struct IgnoreKeys {
  void operator()(const Key& /*key*/, const auto& /*field*/) const {}
};
}  // namespace detail

template <class T>
concept Keyed = requires(T object) { visit_keys(object, detail::IgnoreKeys{}); };

}  // namespace shardline
