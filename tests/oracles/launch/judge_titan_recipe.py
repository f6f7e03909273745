"""Gives a recipe to torchtitan 0.4.0, which builds the model on the meta device and parallelizes it."""

# mypy: disable-error-code="import-not-found"
# ruff: noqa: E402 - torchtitan chooses its device as it is imported
import os

import torch
from judging import Json, serve, stand_in_for_deep_ep, start_fake_group, use_cpu_meshes

os.environ["TORCHDYNAMO_DISABLE"] = "1"
use_cpu_meshes()

from titan_step import train_one_step
from torchtitan.config import ConfigLoader
from torchtitan.distributed.parallelism_context import DistributedTopology, ParallelismContext
from torchtitan.models import deepseek_v3, gpt_oss, llama3, qwen3  # noqa: F401 - once, before the forks
from torchtitan.trainer import Trainer


def judge(case: Json) -> int | None:
    """It follows TrainingEngine, up to where the weights would get their storage."""
    export = case["export"]
    start_fake_group(export["gpus"], rank=export["gpus"] - 1)
    stand_in_for_deep_ep()
    config = ConfigLoader().load(export["arguments"])
    assert isinstance(config, Trainer.Config)
    if case["takes_a_step"]:
        train_one_step(config)
        return None
    context = ParallelismContext.from_config(
        config.parallelism, DistributedTopology(export["gpus"]), dump_folder="."
    )
    with context.activate_spmd(), torch.device("meta"):
        model = config.model.build()
    parameters: int = config.model.get_nparams_and_flops(model, config.training.max_context_length)[0]
    options = {
        "parallelism_context": context,
        "training": config.training,
        "parallelism": config.parallelism,
        "activation_remat": config.activation_remat,
        "local_compile_regions": config.model.local_compile_regions,
        "dump_folder": ".",
    }
    loss = config.loss.build()
    if context.pp_enabled:
        model.pipeline(device=torch.device("cpu"), model_config=config.model, loss_fn=loss, **options)
    else:
        model.parallelize(**options)
    return parameters


if __name__ == "__main__":
    serve(judge)
