# A LLaMA-Factory recipe: shardline estimate --job examples/qlora.yaml --cluster h100 --gpus 1
model_name_or_path: meta-llama/Llama-3.1-8B-Instruct
stage: sft
finetuning_type: lora
lora_rank: 16
quantization_bit: 4
cutoff_len: 4096
packing: true
per_device_train_batch_size: 1
gradient_accumulation_steps: 8
learning_rate: 1.0e-4
bf16: true
