ENV_VARS:
  CHUNK: 2
MODEL_ARGS:
  --num-layers: 8
  --hidden-size: 256
  --num-attention-heads: 4
  --seq-length: 128
  --max-position-embeddings: 128
  --vocab-size: 1000
  --tensor-model-parallel-size: ${TP}
  --pipeline-model-parallel-size: 2
  --num-layers-per-virtual-pipeline-stage: ${CHUNK}
  --micro-batch-size: 1
  --step-batch-size-schedule: "0:8 1B:16"
  --sequence-parallel: false
  --recompute-granularity: selective
  --recompute-modules: "[layernorm mlp]"
  --save: ${CHECKPOINTS}
  --bf16: true
