"""Restates measured runs with only the plan keys that `validate runs` reads, to show what the others matter.

Reads rows from standard input and writes them to standard output, grouped by the kind of training.
"""

import json
import sys
from typing import Any

KEPT = (
    "seq",
    "global_batch",
    "micro_batch",
    "dp",
    "zero",
    "recompute",
    "attention",
    "dtype",
    "dropout",
    "compile",
)


def kind(plan: dict[str, Any]) -> str:
    if "lora" in plan:
        return "quantised-lora" if "base_dtype" in plan else "lora"
    if plan["framework"] == "fsdp-hf":
        return "fsdp"
    return "fp32-autocast" if plan["master_weights"] else "pure-bf16"


def main() -> None:
    for line in sys.stdin:
        row = json.loads(line)
        plan = row["plan"]
        row["about"]["source"] = f"{row['cluster']}-{kind(plan)}"
        row["plan"] = {key: plan[key] for key in KEPT if key in plan} | {
            "framework": "fsdp-hf",
            "optimizer_dtype": "fp32" if plan["optimizer_dtype"] == "fp32" else "bf16",
            "fused_loss": plan.get("fused_head", False),
        }
        print(json.dumps(row))


if __name__ == "__main__":
    main()
