"""Records transformers' parameter counts for seeded configs of every supported model type.

Usage: transformers_counts.py OUTPUT. Each config sets or leaves out keys at random, keys that its type ignores too.
"""
import json
import random
import sys

import torch
import transformers

TYPES = """gpt2 gpt_neox opt bloom falcon llama llama4_text mistral mixtral qwen2 qwen2_moe qwen3 qwen3_moe gemma gemma2
gemma3_text phi3 olmo2 olmoe deepseek_v2 deepseek_v3 glm4_moe gpt_oss""".split()
CASES_PER_TYPE = 6
SWITCH = [True, False]
SHARED = dict(vocab_size=[210000], tie_word_embeddings=SWITCH, attention_bias=SWITCH, mlp_bias=SWITCH)
GROUPED = dict(num_key_value_heads=[2, 4], head_dim=[32], intermediate_size=[320])
EXPERTS = dict(moe_intermediate_size=[48], n_shared_experts=[1, 3], first_k_dense_replace=[0, 2])
LATENT = dict(EXPERTS, n_routed_experts=[16], q_lora_rank=[None, 96], kv_lora_rank=[64], v_head_dim=[24], qk_rope_head_dim=[8])
QWEN_EXPERTS = dict(GROUPED, num_experts=[12], decoder_sparse_step=[1, 2], mlp_only_layers=[[1], [0, 3]])
OWN = {
    "gpt2": dict(n_inner=[None, 320], n_positions=[77]),
    "gpt_neox": dict(intermediate_size=[320], use_parallel_residual=SWITCH),
    "opt": dict(ffn_dim=[320], word_embed_proj_dim=[96], do_layer_norm_before=SWITCH, enable_bias=SWITCH,
                layer_norm_elementwise_affine=SWITCH),
    "bloom": {},
    "falcon": dict(new_decoder_architecture=SWITCH, multi_query=SWITCH, parallel_attn=SWITCH, bias=SWITCH,
                   num_kv_heads=[4], num_ln_in_parallel_attn=[1, 2], ffn_hidden_size=[320]),
    "llama4_text": dict(GROUPED, num_local_experts=[4], interleave_moe_layer_step=[2], moe_layers=[[0, 4]]),
    "qwen2_moe": dict(QWEN_EXPERTS, shared_expert_intermediate_size=[80], qkv_bias=SWITCH),
    "qwen3_moe": QWEN_EXPERTS,
    "olmoe": dict(num_key_value_heads=[2], num_experts=[12]),
    "deepseek_v2": LATENT,
    "deepseek_v3": LATENT,
    "glm4_moe": dict(GROUPED, **EXPERTS, use_qk_norm=SWITCH),
}


def configs(model_type, dice):
    routed = dict(num_experts_per_tok=2) if model_type == "deepseek_v2" else {}  # it has no default
    yield dict(model_type=model_type, **routed)
    for _ in range(CASES_PER_TYPE):
        config = dict(model_type=model_type, hidden_size=512, num_attention_heads=32, num_hidden_layers=5, **routed)
        for key, values in {**SHARED, **OWN.get(model_type, GROUPED)}.items():
            if dice.random() < 0.6:
                config[key] = dice.choice(values)
        yield config


def count(config):
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(**config))
    return sum(parameter.numel() for parameter in model.parameters())


def main():
    transformers.logging.set_verbosity_error()
    dice = random.Random(1)
    cases = [json.dumps({"parameters": count(config), "config": config})
             for model_type in TYPES for config in configs(model_type, dice)]
    with open(sys.argv[1], "w", encoding="utf-8") as file:
        file.write(f'{{"transformers": "{transformers.__version__}", "cases": [\n' + ",\n".join(cases) + "\n]}\n")


if __name__ == "__main__":
    main()
