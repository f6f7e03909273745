torchrun --nproc-per-node 8 --nnodes 2 pretrain_gpt.py --num-layers 8 --hidden-size 512 --num-attention-heads 8 --swiglu \
  --seq-length 128 --position-embedding-type rope --micro-batch-size 1 --global-batch-size 64 --vocab-size 1000 --bf16 \
  --pipeline-model-parallel-size 2 --pipeline-model-parallel-layout 'Et*2|(tt|)*2ttmL' --mtp-num-layers 1 \
  --num-experts 8 --moe-router-topk 2 --moe-layer-freq '[0]*2+[1]*6' --expert-model-parallel-size 4 --moe-grouped-gemm \
  --moe-expert-capacity-factor 1.5 --moe-token-dispatcher-type flex --multi-latent-attention --kv-lora-rank 64 \
  --recompute-granularity selective --recompute-modules moe layernorm --context-parallel-size 2 --cp-comm-type p2p \
  --use-distributed-optimizer --num-distributed-optimizer-instances 2
