#!/bin/bash
# shardline estimate --megatron examples/llama3-8b-megatron.sh --cluster h100
PER_NODE=8
NODES=1
PRECISION=fp8
CONTEXT=$((8 * 1024))

NETWORK=(
  --num-layers 32 --hidden-size 4096 --ffn-hidden-size 14336 --swiglu
  --num-attention-heads 32 --group-query-attention --num-query-groups 8 --kv-channels 128
  --normalization RMSNorm --position-embedding-type rope --max-position-embeddings $CONTEXT
  --disable-bias-linear --untie-embeddings-and-output-weights --vocab-size 128256
  --attention-dropout 0.0 --hidden-dropout 0.0 --attention-backend fused
)
RUN=(--seq-length $CONTEXT --micro-batch-size 1 --global-batch-size 128 --lr 0.00015)
RUN+=(--bf16 --grad-reduce-in-bf16 --cross-entropy-loss-fusion)
if [[ "$PRECISION" == "fp8" ]]; then
  RUN+=("--fp8-format hybrid" "--fp8-param-gather")
fi

torchrun --nproc_per_node $PER_NODE --nnodes $NODES pretrain_gpt.py "${NETWORK[@]}" ${RUN[@]} \
  --tensor-model-parallel-size 1 --context-parallel-size 1 --sequence-parallel \
  --use-distributed-optimizer --overlap-grad-reduce --overlap-param-gather \
  --save "$1"
