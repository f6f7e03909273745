trainer: {num_nodes: 2, devices: 4, precision: bf16}
model:
  num_layers: 4
  hidden_size: 256
  ffn_hidden_size: ${multiply:3, ${.hidden_size}}
  num_attention_heads: 8
  num_query_groups: 2
  encoder_seq_length: 128
  override_vocab_size: 1000
  activation: fast-swiglu
  normalization: rmsnorm
  position_embedding_type: rope
  bias: false
  share_embeddings_and_output_weights: false
  tensor_model_parallel_size: 2
  micro_batch_size: 1
  global_batch_size: 16
  activations_checkpoint_granularity: full
  fp8: true
  optim: {name: distributed_fused_adam, grad_sync_dtype: bf16}
