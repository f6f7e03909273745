"""Builds a case's model and optimizer on the device, with random weights."""

import json
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from cases import Case
from torch import Tensor, distributed, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import CPUOffloadPolicy, MixedPrecisionPolicy, OffloadPolicy, fully_shard

MODELS = Path(__file__).resolve().parents[2] / "models"
MODEL_TYPES = {
    "llama3.2-1b": "llama",
    "llama3-8b": "llama",
    "mistral-7b": "mistral",
    "mixtral-8x7b": "mixtral",
    "qwen3-8b": "qwen3",
    "qwen3-30b-a3b": "qwen3_moe",
    "gpt2": "gpt2",
}
LEARNING_RATE = 1e-5


@dataclass
class Trainee:
    """What a training step calls, and facts about the model for the record."""

    loss: Callable[[Tensor], Tensor]
    update: Callable[[], None]
    vocab: int
    facts: dict[str, Any]


def configuration(case: Case) -> Any:
    """transformers' configuration of the preset that the case names."""
    preset = json.loads((MODELS / f"{case.model}.json").read_text())
    keys = {
        "num_hidden_layers": case.layers or preset["layers"],
        "hidden_size": preset["hidden"],
        "num_attention_heads": preset["heads"],
        "vocab_size": preset["vocab"],
        "tie_word_embeddings": preset.get("tied", False),
        "max_position_embeddings": preset.get("learned_positions", case.seq),
    }
    if case.model == "gpt2":
        keys |= dict.fromkeys(("attn_pdrop", "embd_pdrop", "resid_pdrop"), 0.1 if case.dropout else 0.0)
    else:
        keys["num_key_value_heads"] = preset["kv_heads"]
        keys["head_dim"] = preset.get("head_dim", preset["hidden"] // preset["heads"])
        keys["intermediate_size"] = preset["ffn"]
    if "sliding_window" in preset:
        keys["sliding_window"] = preset["sliding_window"]["size"]
    if "moe" in preset:
        keys["num_local_experts"] = preset["moe"]["experts"]
        keys["num_experts_per_tok"] = preset["moe"]["top_k"]
        keys["moe_intermediate_size"] = preset["moe"]["expert_ffn"]
    return transformers.AutoConfig.for_model(MODEL_TYPES[case.model], **keys)


def quantise(model: Any, kind: str, device: str) -> None:
    """Replaces the layers' linear modules as loading with a BitsAndBytesConfig does."""
    bnb = import_module("bitsandbytes")
    layers = model.model.layers
    for name in [name for name, module in layers.named_modules() if isinstance(module, nn.Linear)]:
        weight = layers.get_submodule(name).weight.data
        rows, columns = weight.shape
        packed: Any
        with torch.device("meta"):
            if kind == "nf4":
                packed = bnb.nn.Linear4bit(columns, rows, False, torch.bfloat16, quant_type="nf4")
            else:
                packed = bnb.nn.Linear8bitLt(columns, rows, False, has_fp16_weights=False, threshold=6.0)
        if kind == "nf4":
            packed.weight = bnb.nn.Params4bit(weight, quant_type="nf4", module=packed).to(device)
        else:
            # Int8Params quantises on its way from the host.
            packed.weight = bnb.nn.Int8Params(weight.cpu(), False, has_fp16_weights=False).to(device)
        layers.set_submodule(name, packed)
        del weight
        torch.cuda.empty_cache()  # Or the next packed weight would pin the freed weight's segment.
    setattr(model, "is_loaded_in_4bit" if kind == "nf4" else "is_loaded_in_8bit", True)


def add_adapters(model: Any, case: Case, device: str) -> None:
    """Freezes the model and puts LoRA adapters into it."""
    if case.kbit_upcast:
        peft.prepare_model_for_kbit_training(model, use_gradient_checkpointing=False)
    config = peft.LoraConfig(
        r=case.rank,
        lora_alpha=2 * case.rank,
        lora_dropout=0.1 if case.dropout else 0.0,
        target_modules=[f"{target}_proj" for target in case.targets],
    )
    with torch.device(device):
        peft.get_peft_model(model, config, autocast_adapter_dtype=not case.bf16_adapters)


def shard(model: Any, layers: Any, offload: bool, device: str) -> None:
    """Applies FSDP2 to each layer and to the root, in a group of one."""
    if not distributed.is_initialized():
        backend = "cuda:nccl,cpu:gloo" if device == "cuda" else "gloo"
        store = torch._C._distributed_c10d.HashStore()
        distributed.init_process_group(backend, store=store, rank=0, world_size=1)
    mesh = init_device_mesh(device, (1,))
    policy = MixedPrecisionPolicy(param_dtype=torch.bfloat16, reduce_dtype=torch.float32)
    home = CPUOffloadPolicy(pin_memory=device == "cuda") if offload else OffloadPolicy()
    for module in [*layers, model]:
        fully_shard(module, mesh=mesh, mp_policy=policy, offload_policy=home)


class UpdateInBackward:
    """Applies and frees each gradient as soon as it exists, which leaves nothing for the end of the step."""

    def __init__(self, weights: list[Tensor]) -> None:
        self.optimizers = {id(w): torch.optim.AdamW([w], LEARNING_RATE, fused=True) for w in weights}
        owner = weakref.proxy(self)  # The garbage collector cannot break a cycle through a hook.
        for weight in weights:
            weight.register_post_accumulate_grad_hook(lambda ready: owner.apply(ready))

    def apply(self, weight: Tensor) -> None:
        self.optimizers[id(weight)].step()
        weight.grad = None

    def __call__(self) -> None:
        pass


def updater(weights: list[Tensor], kind: str) -> Callable[[], None]:
    """The end of a step: clip, update, and free the gradients."""
    optimizer: Any
    if kind == "in_backward":
        return UpdateInBackward(weights)
    if kind == "8bit":
        bnb = import_module("bitsandbytes")
        optimizer = bnb.optim.AdamW8bit(weights, LEARNING_RATE)
    else:
        optimizer = torch.optim.AdamW(
            weights, LEARNING_RATE, foreach=kind == "foreach", fused=kind == "fused"
        )

    def update() -> None:
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimizer.step()
        optimizer.zero_grad()

    return update


def fused_head_loss(model: Any, tokens: Tensor) -> Tensor:
    """The head and the loss as Liger's one chunked op."""
    from liger_kernel.transformers import LigerFusedLinearCrossEntropyLoss

    hidden = model.model(input_ids=tokens, use_cache=False).last_hidden_state
    labels = nn.functional.pad(tokens[:, 1:], (0, 1), value=-100).flatten()
    loss: Tensor = LigerFusedLinearCrossEntropyLoss()(model.lm_head.weight, hidden.flatten(0, 1), labels)
    return loss


def build(case: Case, device: str) -> Trainee:
    """Makes the case ready for its first step."""
    torch.manual_seed(0)
    config = configuration(case)
    with torch.device(device):
        model = transformers.AutoModelForCausalLM.from_config(
            config,
            dtype=torch.float32 if case.weights == "fp32" else torch.bfloat16,
            attn_implementation="eager" if case.naive_attention else "sdpa",
        )
    facts: dict[str, Any] = {"parameters": model.num_parameters()}
    layers = model.transformer.h if case.model == "gpt2" else model.model.layers
    if hasattr(layers[0].mlp, "experts"):
        facts["experts_kernel"] = model.config._experts_implementation
    if case.weights in ("nf4", "int8"):
        quantise(model, case.weights, device)
    if case.rank:
        add_adapters(model, case, device)
    if case.checkpointing:
        model.gradient_checkpointing_enable({"use_reentrant": False})
    if case.compile:
        for layer in layers:
            layer.compile()
    if case.fsdp:
        shard(model, layers, case.offload, device)
    model.train()
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    facts["trained_parameters"] = sum(weight.numel() for weight in weights)

    def loss(tokens: Tensor) -> Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=case.autocast):
            if case.fused_head:
                return fused_head_loss(model, tokens)
            value: Tensor = model(input_ids=tokens, labels=tokens, use_cache=False).loss
            return value

    return Trainee(loss, updater(weights, case.optimizer), config.vocab_size, facts)
