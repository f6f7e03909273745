base_model: Qwen/Qwen3-8B
sequence_len: 4_096
sample_packing: true
micro_batch_size: 2
gradient_accumulation_steps: 3
dp_shard_size: 2
dp_replicate_size: 2
adapter: lora
lora_r: 32
lora_target_modules: 'layers.[\d]+.(mlp|self_attn).(q|v|down)_proj'
lora_modules_to_save: [lm_head]
gradient_checkpointing: offload
optimizer: adamw_bnb_8bit
fsdp_config: {offload_params: false, reshard_after_forward: false}
tiled_mlp: true
wandb_project:
