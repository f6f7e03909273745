"""The training runs to measure, most useful first, and the scenario that states each one."""

from dataclasses import dataclass, fields, replace
from typing import Any

ATTENTION = ("q", "k", "v", "o")
LINEAR = (*ATTENTION, "gate", "up", "down")


@dataclass(frozen=True)
class Case:
    """One run on one GPU. The defaults are pure bf16 with fused AdamW."""

    model: str
    seq: int
    micro_batch: int = 1
    accumulation: int = 1
    layers: int = 0  # 0 keeps the model's own depth.
    weights: str = "bf16"  # bf16, fp32, nf4 or int8
    autocast: bool = False
    fsdp: bool = False
    offload: bool = False  # FSDP2 keeps the weights and the update on the host.
    optimizer: str = "fused"  # fused, foreach, 8bit or in_backward
    checkpointing: bool = False
    rank: int = 0  # LoRA's; 0 trains every weight.
    targets: tuple[str, ...] = LINEAR
    bf16_adapters: bool = False
    kbit_upcast: bool = False
    dropout: bool = False  # 0.1: in the adapters with LoRA, otherwise GPT-2's own.
    fused_head: bool = False
    naive_attention: bool = False
    compile: bool = False
    expandable_segments: bool = False
    repeat: int = 0  # Tells apart a second measurement of the same run.

    @property
    def name(self) -> str:
        """The model, the batch, and whatever differs from the defaults."""
        parts = [self.model, f"s{self.seq}", f"m{self.micro_batch}"]
        for field in fields(self)[3:]:
            value = getattr(self, field.name)
            if value == field.default:
                continue
            if isinstance(value, bool):
                parts.append(field.name)
            elif isinstance(value, int):
                parts.append(f"{field.name}{value}")
            else:
                parts.append("".join(value))
        return "-".join(parts)

    def stated_model(self) -> str | dict[str, Any]:
        """The scenario's `model`."""
        return {"base": self.model, "layers": self.layers} if self.layers else self.model

    def plan(self) -> dict[str, Any]:
        """The scenario's `plan`."""
        plan: dict[str, Any] = {
            "framework": "fsdp-hf" if self.fsdp else "transformers",
            "seq": self.seq,
            "global_batch": self.micro_batch * self.accumulation,
            "micro_batch": self.micro_batch,
            "dp": 1,
            "zero": 3 if self.fsdp else 0,
            "recompute": "full" if self.checkpointing else "none",
            "attention": "naive" if self.naive_attention else "flash",
            "dtype": "bf16",
        }
        half_state = self.bf16_adapters if self.rank else self.weights == "bf16"
        plan["optimizer_dtype"] = "int8" if self.optimizer == "8bit" else "bf16" if half_state else "fp32"
        if not self.fsdp:
            plan["master_weights"] = self.weights == "fp32"
        if self.weights == "fp32":
            plan["grad_dtype"] = "fp32"
        if self.offload:
            plan["offload"] = ["optimizer", "weights"]
        if self.rank:
            plan["lora"] = {"rank": self.rank, "targets": list(self.targets), "dropout": self.dropout}
        if self.weights in ("nf4", "int8"):
            plan["base_dtype"] = self.weights
        switches = {
            "kbit_upcast": self.kbit_upcast,
            "fused_head": self.fused_head,
            "compile": self.compile,
            "dropout": self.dropout and not self.rank,
            "fused_optimizer": self.optimizer == "fused",
            "expandable_segments": self.expandable_segments,
            "optimizer_in_backward": self.optimizer == "in_backward",
        }
        return plan | {key: True for key, on in switches.items() if on}

    def setup(self) -> dict[str, Any]:
        """What the plan does not say."""
        setup: dict[str, Any] = {
            "weights": self.weights,
            "autocast": self.autocast,
            "adamw": self.optimizer,
            "gradient_clipping": self.optimizer != "in_backward",
            "expandable_segments": self.expandable_segments,
            "packing": "random tokens, one causal mask",
        }
        if self.fsdp:
            setup["fsdp"] = "FSDP2 at world size 1"
        if self.rank:
            setup["adapter_dtype"] = "bf16" if self.bf16_adapters else "fp32"
            setup["lora_dropout"] = 0.1 if self.dropout else 0.0
        return setup


def mixed(case: Case) -> Case:
    """The same run with fp32 weights under autocast."""
    return replace(case, weights="fp32", autocast=True)


def sharded(case: Case) -> Case:
    """The same run under FSDP2, with fp32 weights that are cast to bf16 for each use."""
    return replace(case, weights="fp32", fsdp=True)


SMALL = Case("llama3.2-1b", 4096)
LARGE = Case("llama3-8b", 4096)
LORA = Case("llama3-8b", 2048, rank=16, autocast=True)
QLORA = replace(LORA, weights="nf4", checkpointing=True)
GPT2 = Case("gpt2", 1024, 16)
EXPERTS = Case("qwen3-30b-a3b", 4096, layers=4)
MIXTRAL = Case("mixtral-8x7b", 4096, layers=2)

CASES = [
    # One of each kind.
    SMALL,
    LARGE,
    mixed(SMALL),
    sharded(SMALL),
    LORA,
    QLORA,
    sharded(replace(LARGE, layers=8)),
    sharded(EXPERTS),
    mixed(GPT2),
    replace(SMALL, seq=256),
    replace(SMALL, seq=16384),
    replace(SMALL, optimizer="8bit"),
    replace(SMALL, expandable_segments=True),
    replace(LARGE, seq=4608),
    Case("qwen3-8b", 4096, checkpointing=True),
    # The optimizer, checkpointing and accumulation.
    replace(SMALL, optimizer="foreach"),
    replace(SMALL, checkpointing=True),
    replace(SMALL, accumulation=4),
    mixed(replace(SMALL, optimizer="foreach")),
    mixed(replace(SMALL, checkpointing=True)),
    replace(LARGE, checkpointing=True),
    replace(LARGE, checkpointing=True, optimizer="foreach"),
    replace(LARGE, checkpointing=True, optimizer="8bit"),
    replace(SMALL, fused_head=True),
    # LoRA and QLoRA.
    replace(LORA, autocast=False),
    replace(LORA, autocast=False, bf16_adapters=True),
    replace(LORA, checkpointing=True),
    replace(LORA, targets=("q", "v")),
    replace(LORA, targets=ATTENTION),
    replace(LORA, rank=128),
    replace(LORA, dropout=True),
    replace(LORA, seq=256),
    replace(LORA, seq=4096),
    replace(QLORA, kbit_upcast=True),
    replace(QLORA, checkpointing=False),
    # Sequence and micro-batch.
    *(replace(SMALL, seq=seq) for seq in (512, 1024, 2048, 8192)),
    *(replace(SMALL, micro_batch=size) for size in (2, 4)),
    *(replace(LARGE, seq=seq) for seq in (256, 1024, 2048)),
    # Other models.
    Case("mistral-7b", 2048),
    Case("mistral-7b", 4096),
    Case("qwen3-8b", 2048),
    GPT2,
    mixed(replace(GPT2, dropout=True)),
    mixed(replace(GPT2, naive_attention=True)),
    mixed(replace(GPT2, micro_batch=1)),
    EXPERTS,
    replace(EXPERTS, micro_batch=4),
    replace(EXPERTS, checkpointing=True),
    MIXTRAL,
    replace(SMALL, repeat=1),
    replace(LARGE, repeat=1),
    # Around the memory limit of an 80 GB card.
    replace(LARGE, seq=4352),
    replace(LARGE, seq=4352, expandable_segments=True),
    replace(LARGE, seq=4608, expandable_segments=True),
    replace(SMALL, seq=2048, micro_batch=10),
    replace(SMALL, seq=2048, micro_batch=11),
    replace(SMALL, seq=2048, micro_batch=11, expandable_segments=True),
    replace(SMALL, seq=2048, micro_batch=12),
    sharded(replace(SMALL, seq=2048, micro_batch=9)),
    sharded(replace(SMALL, seq=2048, micro_batch=10)),
    sharded(replace(SMALL, seq=2048, micro_batch=11)),
    Case("qwen3-8b", 4096, checkpointing=True, optimizer="foreach"),
    # FSDP2.
    sharded(replace(SMALL, checkpointing=True)),
    sharded(replace(SMALL, seq=1024)),
    sharded(replace(SMALL, seq=16384)),
    sharded(replace(SMALL, micro_batch=4)),
    sharded(replace(SMALL, accumulation=2)),
    sharded(replace(LARGE, layers=8, checkpointing=True)),
    sharded(Case("qwen3-8b", 4096, layers=8)),
    sharded(Case("mistral-7b", 2048, 2, layers=8)),
    sharded(GPT2),
    sharded(MIXTRAL),
    # Further options, and the slow cases.
    replace(SMALL, optimizer="in_backward"),
    replace(SMALL, seq=2048, naive_attention=True),
    mixed(replace(SMALL, accumulation=2)),
    mixed(replace(SMALL, seq=512, optimizer="foreach")),
    sharded(replace(SMALL, expandable_segments=True)),
    sharded(replace(SMALL, optimizer="foreach")),
    replace(SMALL, rank=16, autocast=True),
    replace(LORA, seq=16384, checkpointing=True),
    replace(LORA, checkpointing=True, fused_head=True),
    replace(QLORA, seq=256),
    replace(QLORA, seq=8192),
    replace(QLORA, weights="int8"),
    Case("mistral-7b", 8192, checkpointing=True),
    Case("qwen3-8b", 2048, rank=16, autocast=True),
    replace(LARGE, seq=8192, checkpointing=True),
    replace(EXPERTS, seq=1024),
    replace(EXPERTS, expandable_segments=True),
    mixed(replace(SMALL, expandable_segments=True)),
    replace(LORA, expandable_segments=True),
    Case("mistral-7b", 4096, 4, checkpointing=True, optimizer="foreach"),
    replace(SMALL, compile=True),
    sharded(replace(SMALL, compile=True)),
    sharded(replace(SMALL, offload=True)),
]
