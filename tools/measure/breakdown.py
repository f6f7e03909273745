"""Profiles one step of some cases, and writes the GPU's time for each kind of kernel as a CSV table.

The profiler slows the host for the rest of the process, so steps are timed elsewhere.
"""

import argparse
import csv
import re
from collections import Counter
from dataclasses import replace
from pathlib import Path

import steps
import torch
from cases import EXPERTS, GPT2, LARGE, LORA, MIXTRAL, QLORA, SMALL, Case, mixed, sharded
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile
from trainee import build

PROFILED = [
    SMALL,
    LARGE,
    mixed(SMALL),
    LORA,
    EXPERTS,
    sharded(SMALL),
    QLORA,
    replace(SMALL, seq=256),
    replace(SMALL, optimizer="foreach"),
    replace(SMALL, checkpointing=True),
    replace(LORA, autocast=False, bf16_adapters=True),
    mixed(GPT2),
    MIXTRAL,
]
# The first expression that is found in a kernel's name gives its kind.
KINDS = {
    "attention": "sdpa|flash|fmha|cudnn",
    "grouped_product": "GroupProblemShape|grouped",
    "product": "nvjet|gemm|cutlass|cublas",
    "dequantise": "dequantize",
    "update_and_clip": "multi_tensor|lpnorm",
    "softmax_and_loss": "softmax|nll_loss",
    "copy_and_cast": "copy|memcpy",
    "fill": "fill|memset",
    "index_and_sort": "index|gather|scatter|sort|topk|embedding|histogram",
    "reduction_and_norm": "reduce|norm|GammaBeta",
    "elementwise": "elementwise",
    "other": "",
}


def kind(kernel: str) -> str:
    return next(name for name, pattern in KINDS.items() if re.search(pattern, kernel, re.IGNORECASE))


def kernels(case: Case) -> list[tuple[str, int]]:
    """The name and the nanoseconds of each kernel of the third step."""
    trainee = build(case, steps.DEVICE)
    for _ in range(2):
        steps.step(case, trainee, lambda _: None)
    torch.cuda.synchronize()
    with profile(activities=[ProfilerActivity.CUDA]) as session:
        steps.step(case, trainee, lambda _: None)
        torch.cuda.synchronize()
    assert session.profiler and session.profiler.kineto_results
    return [
        (event.name(), event.duration_ns())
        for event in session.profiler.kineto_results.events()
        if event.device_type() == DeviceType.CUDA and not event.is_user_annotation()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cluster", help="the preset that describes this GPU")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()
    source = f"{torch.cuda.get_device_name()} torch {torch.__version__}"
    with options.output.open("w", newline="", buffering=1) as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["id", "kind", "kernels", "seconds", "source"])
        for case in PROFILED:
            counts: Counter[str] = Counter()
            nanoseconds: Counter[str] = Counter()
            for name, duration in kernels(case):
                counts[name] += 1
                nanoseconds[name] += duration
            for group in KINDS:
                if names := [name for name in counts if kind(name) == group]:
                    count, total = (sum(tally[name] for name in names) for tally in (counts, nanoseconds))
                    writer.writerow(
                        [f"{options.cluster}-{case.name}", group, count, f"{total / 1e9:.4g}", source]
                    )
            for name, total in nanoseconds.most_common():
                print(case.name, kind(name), counts[name], total, name, sep="\t", flush=True)
            steps.release()


if __name__ == "__main__":
    main()
