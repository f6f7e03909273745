"""What one of transformers' own layers keeps for its backward pass, in bf16 with SDPA."""

import torch
from transformers import AutoConfig, AutoModel

PLAN = {"framework": "fsdp-hf", "seq": 48, "micro_batch": 2, "global_batch": 2, "dtype": "bf16"}
SHAPE = {"layers": 1, "hidden": 128, "heads": 8, "ffn": 352, "vocab": 320}
CONFIG = {
    "num_hidden_layers": 1, "hidden_size": 128, "num_attention_heads": 8, "intermediate_size": 352, "vocab_size": 320,
    "bos_token_id": None, "eos_token_id": None, "pad_token_id": None, "use_cache": False,
}

# By model type: transformers' keys, and the same layer in shardline's.
LAYERS = {
    "llama": ({"num_key_value_heads": 2}, {"kv_heads": 2, "gated": True}),
    "qwen3": (
        {"num_key_value_heads": 2, "head_dim": 32},
        {"kv_heads": 2, "head_dim": 32, "gated": True, "qk_norm": "head"},
    ),
    "starcoder2": ({"num_key_value_heads": 2}, {"kv_heads": 2, "norm": "layer", "biases": True}),
    "gpt_neox": ({}, {"norm": "layer", "biases": True, "block": "parallel"}),
}


def saved_bytes(config):
    model = AutoModel.from_config(config, attn_implementation="sdpa", dtype=torch.bfloat16).train()
    layer = model.layers[0]
    for module in layer.modules():
        # On a GPU LayerNorm's statistics are always fp32. On the CPU they have the type of its weights.
        if isinstance(module, torch.nn.LayerNorm):
            module.float()
    x = torch.randn(PLAN["micro_batch"], PLAN["seq"], config.hidden_size, dtype=torch.bfloat16, requires_grad=True)
    angles = model.rotary_emb(x, torch.arange(PLAN["seq"])[None])
    storages = {}

    def keep(tensor):
        storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        layer(x, attention_mask=None, position_embeddings=angles)
    for shared in (*layer.parameters(), *angles):
        storages.pop(shared.untyped_storage().data_ptr(), None)
    return sorted(storage.nbytes() for storage in storages.values())


def record_layers():
    return {
        name: {
            "scenario": {"model": SHAPE | model, "cluster": "h100", "plan": PLAN},
            "saved_bytes": saved_bytes(AutoConfig.for_model(name, **CONFIG, **keys)),
        }
        for name, (keys, model) in LAYERS.items()
    }
