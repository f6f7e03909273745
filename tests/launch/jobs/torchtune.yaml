model:
  _component_: torchtune.models.llama3_2.qlora_llama3_2_1b
  lora_attn_modules: [q_proj, output_proj]
  apply_lora_to_mlp: True
  lora_rank: 4
checkpointer: {checkpoint_dir: "${output_dir}/none"}
tokenizer: {max_seq_len: 512}
batch_size: 2
gradient_accumulation_steps: 4
dtype: bf16
enable_activation_checkpointing: False
