distributed_type: FSDP
num_machines: 2
num_processes: 4
mixed_precision: bf16
fsdp_config:
  fsdp_sharding_strategy: FULL_SHARD
  fsdp_offload_params: true
