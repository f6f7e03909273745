"""Gives an export to the start of Megatron's training program, up to where it would build the model."""

# mypy: disable-error-code="import-not-found"
# ruff: noqa: E402 - the stand-ins must be in place before Megatron is imported
import sys
import typing
from types import SimpleNamespace
from typing import Any
from unittest.mock import MagicMock

import torch
from judging import Json, serve, start_fake_group
from packaging.version import Version

# PyTorch 2.16 has dropped TorchScript, which Megatron names as it is imported.
torch.jit.script = lambda function: function
# It asks for Python 3.12 only for this decorator.
vars(typing).setdefault("override", lambda method: method)

from megatron.core import parallel_state, utils

# Transformer Engine needs a GPU. Megatron's checks ask only for its version and for one of its symbols.
utils.get_te_version = lambda: Version("2.19.0")
utils.is_te_min_version = lambda version, check_equality=True: True

from megatron.core.models.common.embeddings import rope_utils
from megatron.core.transformer import transformer_config
from megatron.core.transformer.transformer_block import get_num_layers_to_build
from megatron.training import argument_utils, arguments, initialize, training

rope_utils.fused_apply_rotary_pos_emb = object()
# The kernels of sparse attention need a GPU too.
transformer_config._validate_dsa_kernel_backend_dependencies = lambda backend: None

# What the export asks its user to add.
SUPPLIED = ["--mock-data", "--tokenizer-type", "NullTokenizer", "--lr", "3e-4", "--train-iters", "10"]


def pretend_gpu(compute_capability: float) -> None:
    major, minor = divmod(round(10 * compute_capability), 10)
    torch.cuda.get_device_capability = lambda device=None: (major, minor)
    torch.cuda.get_device_properties = lambda device=None: SimpleNamespace(major=major, minor=minor)
    torch.cuda.device_count = lambda: 1


def make_fake_groups() -> None:
    """Megatron also asks for gloo groups, which would wait for the other ranks."""
    new_group = torch.distributed.new_group
    torch.distributed.new_group = lambda ranks=None, **options: new_group(ranks)


def stand_in_for_fused_adam() -> None:
    """Narrow moments need it, and Megatron looks for these arguments of Transformer Engine's class."""

    def fused_adam(master_weight_dtype: object, exp_avg_dtype: object, exp_avg_sq_dtype: object,
                   use_decoupled_grad: object) -> None: ...  # fmt: skip

    sys.modules["transformer_engine.pytorch.optimizers"] = MagicMock(FusedAdam=fused_adam)


def layers_of_stage(config: Any, stage: int) -> int:
    parallel_state.set_pipeline_model_parallel_rank(stage)
    chunks = config.virtual_pipeline_model_parallel_size
    return sum(get_num_layers_to_build(config, chunk) for chunk in (range(chunks) if chunks else [None]))


def judge(case: Json) -> None:
    export = case["export"]
    start_fake_group(export["gpus"], rank=0)
    pretend_gpu(case["compute_capability"])
    make_fake_groups()
    stand_in_for_fused_adam()
    sys.argv = ["pretrain_gpt.py", *export["arguments"], *SUPPLIED]
    args = arguments.parse_and_validate_args()
    hybrid = export["launcher"][-1] == "pretrain_hybrid.py"
    model = (argument_utils.hybrid_config_from_args if hybrid else argument_utils.gpt_config_from_args)(args)
    argument_utils.pretrain_cfg_container_from_args(args, model)
    training.get_megatron_optimizer_config(args)
    initialize._initialize_distributed(None, None, None)

    stages = args.pipeline_model_parallel_size
    if hybrid:
        segments = args.hybrid_layer_pattern.split("/")[0].split("|")
        built = [len("".join(segments[stage::stages])) for stage in range(stages)]
    else:
        built = [layers_of_stage(model.transformer, stage) for stage in range(stages)]
    if built != case["layers"]:
        raise ValueError(f"the stages would build {built} layers, not {case['layers']}")


if __name__ == "__main__":
    serve(judge)
