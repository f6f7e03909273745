model:
  num_layers: 4
  hidden_size: 256
  ffn_hidden_size: 512
  num_attention_heads: 8
  vocab_size: 1000
  seq_length: 131072
  position_embedding_type: rope
  gated_linear_unit: true
  mamba_head_dim: 64
  tp_comm_overlap: true
  pipeline_model_parallel_size: 2
  pipeline_model_parallel_layout: [[embedding, decoder], [decoder, decoder, decoder, loss]]
comm_overlap: {tp_comm_overlap: false}
mixed_precision: bf16_mixed
dataset: {seq_length: 256}
train: {micro_batch_size: 2, global_batch_size: 16}
optimizer:
  use_distributed_optimizer: true
  exp_avg_dtype: {_target_: torch.bfloat16}
  exp_avg_sq_dtype: {_target_: torch.bfloat16}
