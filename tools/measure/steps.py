"""Measures the time and memory of training steps on one GPU, and appends a row for each case to a file."""

import argparse
import gc
import itertools
import json
import re
import statistics
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any
from unittest import mock

import card
import torch
from cases import CASES, Case
from torch import Tensor
from trainee import Trainee, build

DEVICE = "cuda"
PHASES = ("forward", "backward", "update")
FEWEST_STEPS = 3
MOST_STEPS = 12
TIMED_SECONDS = 0.8
RESTART = 3  # The exit status that asks for a fresh process.

Row = dict[str, Any]


def gib(size: int) -> float:
    return round(size / 2**30, 4)


def step(case: Case, trainee: Trainee, after: Callable[[str], None]) -> Tensor:
    """Queues one step, and calls `after` at the end of each phase."""

    @contextmanager
    def phase(name: str) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError as error:
            error.add_note(name)
            raise
        after(name)

    for _ in range(case.accumulation):
        with phase("forward"):
            tokens = torch.randint(trainee.vocab, (case.micro_batch, case.seq), device=DEVICE)
            loss = trainee.loss(tokens) / case.accumulation
        with phase("backward"):
            loss.backward()
    with phase("update"):
        trainee.update()
    return loss.detach()


@contextmanager
def attention_noted(case: Case, setup: Row) -> Iterator[None]:
    """Notes in `setup` which attention kernel PyTorch picks."""
    attend = torch.nn.functional.scaled_dot_product_attention

    def spy(*arguments: Any, **keywords: Any) -> Tensor:
        result = attend(*arguments, **keywords)
        if result.grad_fn is not None:
            setup["attention_kernel"] = result.grad_fn.name().removesuffix("Backward0")
            setup["dense_mask"] = keywords.get("attn_mask") is not None
        return result

    with mock.patch("torch.nn.functional.scaled_dot_product_attention", attend if case.compile else spy):
        yield


def memory_step(case: Case, trainee: Trainee) -> dict[str, dict[str, float]]:
    """Reads the allocator after each phase. That takes time, so this step is not timed."""
    peak, left, reserved = (dict.fromkeys(PHASES, 0.0) for _ in range(3))

    def read(phase: str) -> None:
        peak[phase] = max(peak[phase], gib(torch.cuda.max_memory_allocated()))
        left[phase] = gib(torch.cuda.memory_allocated())
        reserved[phase] = max(reserved[phase], gib(torch.cuda.max_memory_reserved()))
        torch.cuda.reset_peak_memory_stats()

    torch.cuda.reset_peak_memory_stats()
    step(case, trainee, read)
    return {"peak_allocated_gib": peak, "end_allocated_gib": left, "peak_reserved_gib": reserved}


def timed_step(case: Case, trainee: Trainee) -> dict[str, float]:
    """Seconds of the whole step by the host's clock, and of its phases by the GPU's."""
    marks: list[tuple[str, Any]] = []

    def mark(phase: str) -> None:
        event = torch.cuda.Event(enable_timing=True)
        event.record()
        marks.append((phase, event))

    torch.cuda.synchronize()
    start = time.perf_counter()
    mark("start")
    loss = step(case, trainee, mark)
    queued = time.perf_counter()
    torch.cuda.synchronize()
    times = {"step": time.perf_counter() - start, "host": queued - start} | dict.fromkeys(PHASES, 0.0)
    for (_, before), (phase, event) in itertools.pairwise(marks):
        times[phase] += before.elapsed_time(event) / 1000
    if not loss.isfinite():
        raise FloatingPointError("the loss is not finite")
    return times


def measure(case: Case, setup: Row, detail: Row) -> Row:
    """Returns the row's `measured`, and adds what else it finds to `setup` and `detail`."""
    trainee = build(case, DEVICE)
    setup |= trainee.facts
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.reset_accumulated_memory_stats()
    detail["built_allocated_gib"] = gib(torch.cuda.memory_allocated())
    detail["built_reserved_gib"] = gib(torch.cuda.memory_reserved())
    with attention_noted(case, setup):
        first = detail["first_step"] = memory_step(case, trainee)
    second = detail["second_step"] = memory_step(case, trainee)
    detail["peak_phase"] = max(PHASES, key=second["peak_allocated_gib"].__getitem__)
    steps: list[dict[str, float]] = []
    with card.watch() as readings:
        while len(steps) < FEWEST_STEPS or (
            len(steps) < MOST_STEPS and sum(times["step"] for times in steps) < TIMED_SECONDS
        ):
            steps.append(timed_step(case, trainee))
    medians = {key: round(statistics.median(times[key] for times in steps), 5) for key in steps[0]}
    free, total = torch.cuda.mem_get_info()
    detail |= readings | {
        "steps_s": [round(times["step"], 5) for times in steps],
        "phase_s": {phase: medians[phase] for phase in PHASES},
        "host_s": medians["host"],
        "expandable_segments_seen": any(segment["is_expandable"] for segment in torch.cuda.memory_snapshot()),
        "allocator_retries": torch.cuda.memory_stats()["num_alloc_retries"],
        "outside_allocator_gib": gib(total - free - torch.cuda.memory_reserved()),
    }
    later = {
        "peak_allocated_gib": gib(torch.cuda.max_memory_allocated()),
        "peak_reserved_gib": gib(torch.cuda.max_memory_reserved()),
    }
    return {
        "step_s": medians["step"],
        **{key: max(peak, *first[key].values(), *second[key].values()) for key, peak in later.items()},
        "resident_allocated_gib": gib(torch.cuda.memory_allocated()),
    }


def packages(case: Case) -> list[str]:
    used = {
        "transformers": True,
        "peft": case.rank > 0,
        "bitsandbytes": case.weights in ("nf4", "int8") or case.optimizer == "8bit",
        "liger_kernel": case.fused_head,
    }
    return [name for name, needed in used.items() if needed]


def run(case: Case, cluster: str) -> Row:
    """One case as a scenario with its measurements. Running out of memory is a result."""
    torch._C._accelerator_setAllocatorSettings(f"expandable_segments:{case.expandable_segments}")
    setup = case.setup()
    detail: Row = {}
    try:
        measured = measure(case, setup, detail)
    except torch.OutOfMemoryError as error:
        measured = {"oom": True}
        detail["oom_phase"] = getattr(error, "__notes__", ["build"])[-1]
        detail["oom_message"] = " ".join(re.findall(r"Tried to .*?B\.|Of the .*?unallocated\.", str(error)))
    about: Row = {"id": f"{cluster}-{case.name}", "source": f"shardline-{cluster}"} | card.describe()
    about["versions"] |= {name: version(name) for name in packages(case)}
    return {
        "about": about | {"assumed": [], "setup": setup, "detail": detail},
        "model": case.stated_model(),
        "cluster": cluster,
        "plan": case.plan(),
        "measured": measured,
    }


def release() -> bool:
    """Empties the allocator, and tells whether the next case would start from nothing."""
    gc.collect()
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.empty_cache()
    return bool(torch.cuda.memory_reserved() <= 32 * 2**20)


def append(path: Path, line: str) -> None:
    with path.open("a") as file:
        print(line, file=file)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cluster", help="the preset that describes this GPU")
    parser.add_argument("output", type=Path, help="OUTPUT.tried lists the cases that a second call skips")
    parser.add_argument("--match", default="", help="only cases whose name this expression finds")
    parser.add_argument(
        "--until", type=float, default=float("inf"), help="start no case after this Unix time"
    )
    options = parser.parse_args()
    print(card.describe(), flush=True)
    tried = Path(f"{options.output}.tried")
    tried.touch()
    gc.freeze()  # The imports' objects would slow every collection.
    for case in CASES:
        if case.name in tried.read_text().split() or not re.search(options.match, case.name):
            continue
        start = time.time()
        if start > options.until:
            break
        append(tried, case.name)
        try:
            row = run(case, options.cluster)
        except Exception:  # noqa: BLE001 (one failing case must not cost the others)
            print(case.name, "failed:", traceback.format_exc(), file=sys.stderr, flush=True)
        else:
            append(options.output, json.dumps(row, separators=(",", ":")))
            print(case.name, *row["measured"].values(), f"({time.time() - start:.1f} s)", flush=True)
        if not release():
            print(f"{gib(torch.cuda.memory_reserved())} GiB stay reserved: run again for the other cases")
            return RESTART
    return 0


if __name__ == "__main__":
    sys.exit(main())
