// Flag names as in NVIDIA/Megatron-LM@d98e8a64dd, with some of older releases and of the launchers.

#include "launch/megatron/table.h"

#include <algorithm>
#include <array>

namespace shardline {
namespace {

constexpr auto kFlagRules = std::to_array<FlagRule>({
    {FlagRole::value,
     "num-layers hidden-size ffn-hidden-size num-attention-heads num-query-groups kv-channels seq-length "
     "max-position-embeddings normalization position-embedding-type vocab-size padded-vocab-size "
     "make-vocab-size-divisible-by window-size window-attn-skip-freq mtp-num-layers softmax-type q-lora-rank "
     "kv-lora-rank qk-head-dim qk-pos-emb-head-dim v-head-dim num-experts moe-router-topk "
     "moe-ffn-hidden-size "
     "moe-shared-expert-intermediate-size moe-layer-freq moe-token-dispatcher-type "
     "moe-expert-capacity-factor "
     "tensor-model-parallel-size pipeline-model-parallel-size context-parallel-size "
     "expert-model-parallel-size "
     "expert-tensor-parallel-size num-layers-per-virtual-pipeline-stage num-virtual-stages-per-pipeline-rank "
     "pipeline-model-parallel-layout decoder-first-pipeline-num-layers decoder-last-pipeline-num-layers "
     "micro-batch-size global-batch-size num-distributed-optimizer-instances data-parallel-sharding-strategy "
     "recompute-granularity recompute-method recompute-num-layers attention-backend attention-dropout "
     "hidden-dropout fp8-format optimizer exp-avg-dtype exp-avg-sq-dtype main-grads-dtype nproc-per-node "
     "nnodes"},
    {FlagRole::value,
     "hybrid-layer-pattern hybrid-override-pattern mtp-hybrid-override-pattern mamba-num-heads "
     "mamba-head-dim "
     "mamba-state-dim mamba-num-groups experimental-attention-variant linear-attention-freq "
     "linear-num-value-heads linear-num-key-heads linear-key-head-dim linear-value-head-dim "
     "linear-conv-kernel-dim dsa-indexer-n-heads dsa-indexer-head-dim dsa-indexer-topk dsa-indexer-topk-freq "
     "dsa-indexer-skip-topk-offset dsa-indexer-loss-coeff dsa-kernel-backend moe-latent-size"},
    {FlagRole::toggle, "attention-output-gate dsa-indexer-use-sparse-loss"},
    {FlagRole::idle_toggle, "is-hybrid-model squared-relu"},
    {FlagRole::list, "recompute-modules cp-comm-type spec"},
    {FlagRole::toggle,
     "group-query-attention swiglu quick-geglu untie-embeddings-and-output-weights disable-bias-linear "
     "add-qkv-bias qk-layernorm qk-l2-norm use-rotary-position-embeddings multi-latent-attention "
     "moe-shared-expert-gate moe-pad-expert-input-to-capacity sequence-parallel use-tp-pp-dp-mapping "
     "account-for-embedding-in-pipeline-split account-for-loss-in-pipeline-split use-distributed-optimizer "
     "use-megatron-fsdp use-custom-fsdp use-torch-fsdp2 torch-fsdp2-no-reshard-after-forward "
     "recompute-activations overlap-grad-reduce overlap-param-gather tp-comm-overlap "
     "overlap-moe-expert-parallel-comm bf16 fp16 grad-reduce-in-bf16 accumulate-allreduce-grads-in-fp32 "
     "cross-entropy-loss-fusion no-overlap-p2p-communication no-rope-fusion no-bias-swiglu-fusion "
     "no-masked-softmax-fusion no-gradient-accumulation-fusion moe-grouped-gemm"},
    {FlagRole::refused, "hybrid-attention-ratio hybrid-mlp-ratio",
     "layers are not placed by ratios: give --hybrid-layer-pattern"},
    {FlagRole::refused, "encoder-* decoder-num-layers decoder-seq-length bert-* vision-* img-* retro-*",
     "only decoder-only language models are modelled"},
    {FlagRole::refused, "heterogeneous-* enable-mhc-connections mhc-* yaml-cfg",
     "the model cannot be told from the flags: remove the flag, and give the model with --model"},
    {FlagRole::refused, "fp4-* tensor-parallel-num-weight-shards", "this is not modelled: remove the flag"},
    {FlagRole::refused, "deepspeed* zero-stage",
     "DeepSpeed's settings are not read: use plan flags with --framework deepspeed"},
    {FlagRole::matters, "fp8-param-gather", "weights are priced as kept and gathered in 16 bits"},
    {FlagRole::matters, "fp8-recipe", "all recipes are priced alike, though their scales and kernels differ"},
    {FlagRole::matters, "moe-router-dtype", "a wider router takes more time and memory than is priced"},
    {FlagRole::matters, "rampup-batch-size step-batch-size-schedule", "only the full global batch is priced"},
    {FlagRole::matters,
     "cpu-offloading* optimizer-cpu-offload optimizer-offload-* fine-grained-activation-offloading offload-* "
     "distribute-saved-activations",
     "everything is priced as staying on its GPU, so the run needs less memory and more time"},
    {FlagRole::matters, "no-bias-* transformer-impl use-legacy-models",
     "Transformer Engine's fused kernels are priced"},
    {FlagRole::matters, "moe-router-group-topk moe-router-num-groups",
     "tokens are priced as going to any expert"},
    {FlagRole::matters, "use-precision-aware-optimizer main-params-dtype",
     "master weights are priced in fp32"},
    {FlagRole::matters,
     "cuda-graph-* enable-cuda-graph moe-shared-expert-overlap moe-enable-deepep first-last-layers-bf16 "
     "fp32-residual-connection microbatch-group-size-per-virtual-pipeline-stage ddp-* "
     "cross-entropy-fusion-impl use-flash-attn attention-softmax-in-fp32 empty-unused-memory-level "
     "moe-permute-fusion",
     "it may change the time or the memory"},
    {FlagRole::idle_value,
     "lr lr-* min-lr decoupled-* adam-* sgd-momentum clip-grad weight-decay* init-method-std seed train-* "
     "exit-interval exit-duration-in-mins eval-iters eval-interval log-interval save save-interval load "
     "ckpt-format tensorboard-* wandb-* data-path data-cache-path valid-data-path test-data-path split "
     "tokenizer-* tiktoken-* vocab-file merge-file num-workers dataloader-type rotary-* rope-* mscale* "
     "norm-epsilon loss-scale* initial-loss-scale min-loss-scale hysteresis distributed-backend "
     "distributed-timeout-minutes profile-* manual-gc-interval fp8-amax-* fp8-margin "
     "moe-aux-loss-coeff moe-z-loss-coeff moe-router-load-balancing-type "
     "moe-router-score-function moe-flex-dispatcher-backend "
     "moe-router-topk-scaling-factor moe-router-bias-update-rate mtp-loss-scaling-factor "
     "node-rank master-addr master-port rdzv-* max-restarts tee"},
    {FlagRole::idle_toggle,
     "use-mcore-models mock-data log-* profile manual-gc finetune no-load-* no-save-* no-mmap-bin-files "
     "no-create-attention-mask-in-dataloader no-position-embedding "
     "apply-layernorm-1p calculate-per-token-loss use-rope-scaling "
     "moe-router-pre-softmax moe-router-enable-expert-bias auto-detect-ckpt-format "
     "async-save eod-mask-loss standalone"},
});

constexpr FlagRule kUnknownFlag{FlagRole::matters, "", "the flag is unknown, and may change the answer"};

bool names_flag(std::string_view names, std::string_view flag) {
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(' '));
    if (name.ends_with('*') ? flag.starts_with(name.substr(0, name.size() - 1)) : flag == name) return true;
    names.remove_prefix(std::min(name.size() + 1, names.size()));
  }
  return false;
}

}  // namespace

const FlagRule& megatron_rule(std::string_view name) {
  for (const FlagRule& rule : kFlagRules) {
    if (names_flag(rule.names, name)) return rule;
  }
  return kUnknownFlag;
}

}  // namespace shardline
