"""Runs one whole step of a recipe in torchtitan's own Trainer, on the CPU.

Collectives do nothing, so the numbers mean nothing. It shows that the recipe's parts fit together: the data,
the weights' initialisation, both passes, recomputation and the optimizer.
"""

# mypy: disable-error-code="import-not-found"

import json
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import tokenizers
import torch
from torch.nn.attention import flex_attention
from torchtitan import training_engine
from torchtitan.components.data.text_datasets import DATASETS


def write_tokenizer(folder: Path) -> None:
    words = tokenizers.models.WordLevel({"<end>": 0, "a": 1, "b": 2}, unk_token="<end>")
    tokenizer = tokenizers.Tokenizer(words)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    folder.mkdir(parents=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "tokenizer_config.json").write_text(json.dumps({"bos_token": "<end>", "eos_token": "<end>"}))


def write_dataset() -> None:
    """Where torchtitan's `c4_test` looks for it."""
    folder = Path("tests/assets/c4_test")
    folder.mkdir(parents=True)
    (folder / "data.json").write_text((json.dumps({"text": "a b b " * 50}) + "\n") * 200)


def zeroed(tensor: torch.Tensor) -> torch.Tensor:
    with torch.no_grad():
        return tensor.zero_()


def leave_out_the_gpu(config: Any) -> None:
    flex_attention._validate_device = lambda *tensors: None  # uncompiled, it has a backward pass on the CPU
    torch.cpu.empty_cache = lambda: None
    for name in (
        "empty",
        "empty_like",
        "empty_strided",
    ):  # a receive that does nothing leaves them as they were
        make = getattr(torch, name)
        setattr(torch, name, lambda *given, make=make, **named: zeroed(make(*given, **named)))
    histogram = torch.histc  # its integers need a GPU
    torch.histc = lambda values, *rest, **named: histogram(values.float(), *rest, **named).to(values.dtype)
    product = torch.mm  # so does out_dtype, here and in addmm
    torch.mm = lambda a, b, out_dtype=None: product(a, b).to(out_dtype or a.dtype)
    torch.addmm = lambda start, a, b, out, out_dtype=None: out.copy_(start + product(a, b))
    memory = MagicMock(max_reserved_gib=0.0, max_reserved_pct=0.0)
    training_engine.build_device_memory_monitor = lambda: MagicMock(get_peak_stats=lambda: memory)
    metrics = MagicMock(gpu_peak_flops=1.0, should_log=lambda step: False)
    type(config.metrics).build = lambda *given, **named: metrics


def train_one_step(config: Any) -> None:
    write_tokenizer(Path(config.hf_assets_path))
    write_dataset()
    leave_out_the_gpu(config)
    config.dataloader.dataset = type(config.dataloader.dataset)(dataset=DATASETS["c4_test"])
    trainer = config.build()
    trainer.train_step(trainer.microbatch_generator(trainer.dataloader))
    if trainer.engine.num_completed_steps != 1:
        raise RuntimeError("the trainer made no step")
