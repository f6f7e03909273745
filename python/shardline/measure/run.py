"""Adds measured times to the list of `shardline validate ops --json`."""

import platform
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from .collectives import time_collectives
from .kernels import KERNELS, Op
from .layers import forward_and_backward
from .timing import Clock


def describe(device: str) -> dict[str, Any]:
    software = f"PyTorch {torch.__version__}"
    if device == "cpu":
        return {
            "platform": "cpu",
            "name": platform.machine(),
            "processors": torch.get_num_threads(),
            "software": software,
        }
    gpu = torch.cuda.get_device_properties(0)
    return {
        "platform": "rocm" if torch.version.hip else "cuda",
        "name": gpu.name,
        "processors": gpu.multi_processor_count,
        "software": software,
    }


@contextmanager
def noting_failure(row: dict[str, Any]) -> Iterator[None]:
    """A missing kernel or a lack of memory loses this row alone."""
    try:
        yield
    except (RuntimeError, ValueError) as error:
        row["error"] = (str(error).strip() or repr(error)).splitlines()[0]


def time_kernel(op: Op, clock: Clock, duration: float) -> None:
    call = KERNELS[op["kind"]](op, clock.device)
    op["burst_seconds"] = clock.burst(call)
    op["sustained_seconds"] = clock.sustained(call, duration)


def time_layers(layers: dict[str, Any], clock: Clock, duration: float) -> None:
    call = forward_and_backward(layers, clock.device)
    layers["seconds"] = clock.sustained(call, 4 * duration)
    layers["peak_bytes"] = clock.peak_bytes(call)


def measure(run: dict[str, Any], device: str, ranks: int, duration: float, save: Callable[[], None]) -> None:
    """Fills in `run`, and calls `save` after each part."""
    clock = Clock(device)
    run["device"] = describe(device)
    # The listed predictions are for a GPU, and for all ranks. The report makes them anew.
    for row in [*run["ops"], run.get("layers", {})]:
        for key in [key for key in row if key.startswith("predicted_")]:
            del row[key]
    for op in run["ops"]:
        if op["kind"] in KERNELS:
            with noting_failure(op):
                time_kernel(op, clock, duration)
            save()
    if "layers" in run:
        with noting_failure(run["layers"]):
            time_layers(run["layers"], clock, duration)
        save()
    collectives = [op for op in run["ops"] if op["kind"] == "collective"]
    if collectives and ranks > 1:
        torch.cuda.empty_cache()
        time_collectives(collectives, ranks, device)
        save()
