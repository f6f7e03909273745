"""Seeded plans that vary every key that a sweep searches, and now and then one that it does not."""

import random

from judging import Json

# Few layers keep the judges quick. No rule reads the depth, except through the split.
LAYERS = 8
MODELS: list[Json] = [
    {"base": name, "layers": LAYERS}
    for name in ("llama3-8b", "qwen3-8b", "qwen3-30b-a3b", "gpt-oss-20b", "deepseek-v2", "deepseek-v3",
                 "llama3.2-1b", "mistral-7b", "mixtral-8x7b", "qwen2.5-72b", "glm-4.5", "gpt3-175b",
                 "llama4-scout")
]  # fmt: skip
MODULES = ["attention", "norm", "activation", "mla_up", "mlp", "moe"]
RARE: dict[str, list[object]] = {
    "dtype": ["fp8", "fp8", "fp16", "fp32"],
    "grad_dtype": ["bf16"],
    "optimizer": ["sgd", "lion"],
    "optimizer_dtype": ["bf16", "fp16", "fp8"],
    "attention": ["naive"],
    "schedule": ["gpipe", "zero_bubble"],
    "rank_order": ["tp-cp-ep-pp-dp"],
    "reshard": [False],
    "dp_overlap": [False],
    "loss_parallel": [False],
    "compile": [True],
    "dropout": [True],
    "dispatch": ["all_gather"],
    "capacity_factor": [1.25],
}


def draw_sizes(dice: random.Random, has_experts: bool) -> Json:
    pick = dice.choice
    tp, cp, pp, dp = (
        pick([1, 1, 2, 4, 8, 16]),
        pick([1, 1, 2, 4]),
        pick([1, 1, 2, 3, 4]),
        pick([1, 2, 3, 4, 8]),
    )
    micro_batch, vpp = pick([1, 2]), pick([1, 1, 2, 3]) if pp > 1 else 1
    plan: Json = {"tp": tp, "cp": cp, "pp": pp, "dp": dp, "vpp": vpp, "micro_batch": micro_batch}
    plan |= {"seq": pick([256, 2048]), "global_batch": dp * micro_batch * dice.randint(1, 12)}
    plan |= {"sp": dice.random() < 0.75, "zero": dice.randint(0, 3), "split": "balanced"}
    if plan["zero"] > 0:
        plan["shard"] = pick([size for size in range(1, dp * cp + 1) if dp * cp % size == 0] + [dp * cp])
    if has_experts:
        plan |= {
            "ep": pick([1, 2, 4, 8, 16]),
            "etp": pick([1, 1, 2, tp]),
            "dispatch_once": dice.random() < 0.4,
        }
    if pp > 1 and dice.random() < 0.6:
        chunks = [dice.randrange(pp * vpp) for _ in range(LAYERS)]
        plan["split"] = [chunks.count(chunk) for chunk in range(pp * vpp)]
    return plan


def draw_scenario(dice: random.Random, target: str, model: Json, has_experts: bool) -> Json:
    """It may be invalid, or break rules."""
    plan = draw_sizes(dice, has_experts)
    plan |= {"framework": target, "cp_comm": dice.choice(["ring", "all_gather", "a2a"])}
    plan |= {key: dice.random() < 0.3 for key in ("tp_overlap", "ep_overlap")}
    plan["recompute"] = dice.choice(["none", "selective", "full"])
    if plan["recompute"] == "selective" and target == "megatron":
        plan["recompute_modules"] = dice.sample(MODULES, dice.randint(1, 3))
    if plan["recompute"] != "none" and dice.random() < 0.3:
        plan["recompute_layers"] = dice.randint(1, LAYERS)
    plan |= {key: dice.choice(values) for key, values in RARE.items() if dice.random() < 0.08}
    return {"model": model, "cluster": dice.choice(["h100", "h100", "a100-80gb", "gb200"]), "plan": plan}
