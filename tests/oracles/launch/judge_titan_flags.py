"""Gives flags to torchtitan 0.2.2, which builds the model on the meta device and parallelizes it."""

# mypy: disable-error-code="import-not-found"
# ruff: noqa: E402 - torchtitan chooses its device as it is imported
import dataclasses
from types import SimpleNamespace

import torch
from judging import TITAN_FLAVOURS, Json, serve, stand_in_for_deep_ep, start_fake_group, use_cpu_meshes

use_cpu_meshes()

from torchtitan.components.quantization import float8
from torchtitan.config import ConfigManager
from torchtitan.protocols.model_converter import build_model_converters
from torchtitan.protocols.train_spec import get_train_spec
from torchtitan.train import Trainer

SPECS = {name: get_train_spec(name) for name, _ in TITAN_FLAVOURS.values()}


def judge(case: Json) -> None:
    """It follows Trainer, and leaves out what needs a GPU: the weights' storage and the steps."""
    export = case["export"]
    name, flavour = TITAN_FLAVOURS[export["model"].removesuffix(" (changed)")]
    start_fake_group(export["gpus"], rank=export["gpus"] - 1)
    float8.has_cuda_capability = lambda major, minor: case["compute_capability"] >= major + minor / 10
    stand_in_for_deep_ep()
    config = ConfigManager().parse_args(
        [*export["arguments"], "--model.name", name, "--model.flavor", flavour]
    )
    dims = Trainer.init_distributed(SimpleNamespace(job_config=config))
    spec = SPECS[name]
    sizes = dataclasses.replace(spec.model_args[flavour], n_layers=sum(case["layers"]))
    sizes.update_from_config(config)
    with torch.device("meta"):
        model = spec.model_cls(sizes)
    build_model_converters(config, dims).convert(model)
    if not dims.pp_enabled:
        spec.parallelize_fn(model, dims, config)
    elif spec.pipelining_fn is None:
        raise RuntimeError(f"{name} does not support pipelining")  # as Trainer does
    else:
        loss = spec.build_loss_fn(config, parallel_dims=dims)
        spec.pipelining_fn(model, dims, config, torch.device("cpu"), sizes, spec.parallelize_fn, loss)


if __name__ == "__main__":
    serve(judge)
