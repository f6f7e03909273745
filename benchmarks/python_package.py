"""The speed of the installed Python package: estimates a second, and a sweep beside the command's."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import shardline

ESTIMATES: dict[str, dict[str, Any]] = {
    "Llama 3 8B, 8 GPUs": {"model": "llama3-8b", "gpus": 8, "zero": 1, "tp": 2},
    "Llama 3 70B, 256 GPUs, 4 stages": {
        "model": "llama3-70b",
        "gpus": 256,
        "tp": 8,
        "pp": 4,
        "sp": True,
        "zero": 1,
    },
    "Mixtral 8x7B, 256 GPUs, 4 stages": {
        "model": "mixtral-8x7b",
        "gpus": 256,
        "tp": 2,
        "sp": True,
        "pp": 4,
        "ep": 8,
        "zero": 1,
    },
    "Llama 3 70B, 8 GPUs, does not fit": {"model": "llama3-70b", "gpus": 8, "tp": 8},
}
SWEEP: dict[str, Any] = {
    "model": "llama3-405b",
    "cluster": "h100",
    "gpus": 16384,
    "seq": 8192,
    "global_batch": 2048,
    "threads": 1,
}


def cpu_seconds() -> float:
    """Of this process and its finished children."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def least_seconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(5):
        start = cpu_seconds()
        work()
        times.append(cpu_seconds() - start)
    return min(times)


def estimates_per_second(job: dict[str, Any], count: int = 500) -> float:
    """Each has a batch of its own, and its step time is read."""

    def work() -> None:
        for batch in range(256, 256 * (count + 1), 256):
            shardline.estimate(cluster="h100", seq=4096, global_batch=batch, **job)["step"]["seconds"]

    return count / least_seconds(work)


def main() -> None:
    for name, job in ESTIMATES.items():
        print(f"{name:40}{estimates_per_second(job):7,.0f} estimates per CPU-second")
    words = [
        str(Path(sys.executable).with_name("shardline")),
        "sweep",
        "--json",
        *(f"--{key}={value}" for key, value in SWEEP.items()),
    ]
    in_python = least_seconds(lambda: shardline.sweep(**SWEEP)["plans"])
    as_command = least_seconds(lambda: subprocess.run(words, capture_output=True, check=True))
    print(f"Sweep of Llama 3.1 405B on 16,384 GPUs: {in_python:.2f} s, and {as_command:.2f} s as a command")


if __name__ == "__main__":
    main()
