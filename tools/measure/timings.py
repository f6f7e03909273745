"""Times PyTorch's kernels at training shapes on one GPU, and writes a CSV table for each kind."""

import argparse
import csv
import math
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import card
import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from shardline.measure.timing import Call, Clock, backward

DEVICE = "cuda"
CLOCK = Clock(DEVICE)
TYPES = {"bf16": torch.bfloat16, "fp32": torch.float32}

# Tokens, and each linear layer's inputs and outputs.
LINEARS = {
    "llama3-8b": (4096, [(4096, 4096), (4096, 1024), (4096, 14336), (14336, 4096), (4096, 128256)]),
    "llama3-8b long": (16384, [(4096, 4096), (4096, 14336)]),
    "llama3-8b short": (512, [(4096, 4096), (4096, 14336)]),
    "llama3.2-1b": (4096, [(2048, 2048), (2048, 8192), (8192, 2048), (2048, 128256)]),
    "gpt2": (16384, [(768, 2304), (3072, 768), (768, 50257)]),
    "lora": (4096, [(4096, 16), (16, 14336)]),
}
# Batch, sequence, heads, KV heads and the width of a head.
ATTENTIONS = [
    (4, 1024, 32, 8, 128),
    (1, 4096, 32, 8, 128),
    (1, 16384, 32, 8, 128),
    (1, 4096, 32, 8, 64),
    (1, 16384, 32, 8, 64),
    (16, 1024, 12, 12, 64),
]
# Experts on the GPU, rows for each, and an expert's inputs and outputs.
GROUPS = [
    *((128, rows, *sides) for rows in (64, 256, 1024) for sides in ((2048, 1536), (768, 2048))),
    *((16, rows, *sides) for rows in (512, 4096) for sides in ((2048, 1536), (768, 2048))),
    *((8, 1024, *sides) for sides in ((4096, 28672), (14336, 4096), (7168, 4096), (2048, 7168))),
]

Timings = Iterator[tuple[dict[str, Any], Call]]


def random(*shape: int, dtype: str = "bf16", grad: bool = False) -> Tensor:
    return torch.randn(shape, dtype=TYPES[dtype], device=DEVICE, requires_grad=grad)


def host_seconds(call: Call) -> float:
    """The median time that the host takes to queue the call for an idle GPU."""
    times = []
    for _ in range(15):
        torch.cuda.synchronize()
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def products(shortest: int = 0) -> Timings:
    """A linear layer's three products in their real layouts, where no side is below `shortest`."""
    for name, (tokens, layers) in LINEARS.items():
        for inputs, outputs in layers:
            if min(tokens, inputs, outputs) < shortest:
                continue
            x, weight, dy = random(tokens, inputs), random(outputs, inputs) * 0.02, random(tokens, outputs)
            passes = {"forward": (x, weight.T), "input gradient": (dy, weight), "weight gradient": (dy.T, x)}
            for note, (a, b) in passes.items():
                row = {"dtype": "bf16", "batch": 1, "m": a.shape[0], "n": b.shape[1], "k": a.shape[1]}
                yield row | {"note": f"{name} {note}"}, partial(torch.mm, a, b)


def grouped_products() -> Timings:
    """The three products of a layer of experts. Every row gives the forward pass's shape."""
    for groups, rows, inputs, outputs in GROUPS:
        x, dy = random(groups * rows, inputs), random(groups * rows, outputs)
        weight = random(groups, outputs, inputs) * 0.02
        ends = torch.arange(1, groups + 1, dtype=torch.int32, device=DEVICE) * rows
        passes = {"fwd": (x, weight.mT), "dgrad": (dy, weight), "wgrad": (dy.T, x)}
        for name, (a, b) in passes.items():
            row = {"op": "grouped", "kernel": "torch", "dtype": "bf16", "pass": name, "groups": groups}
            row |= {"m": rows, "n": outputs, "k": inputs, "routing": "even"}
            yield row, partial(functional.grouped_mm, a, b, offs=ends)


def attention(backend: SDPBackend) -> Timings:
    for batch, seq, heads, kv_heads, width in ATTENTIONS:
        q, k, v = (
            random(batch, seq, n, width, grad=True).transpose(1, 2) for n in (heads, kv_heads, kv_heads)
        )
        attend = partial(functional.scaled_dot_product_attention, q, k, v, is_causal=True, enable_gqa=True)
        row = {"dtype": "bf16", "batch": batch, "seq": seq, "heads": heads, "kv_heads": kv_heads}
        row |= {"head_dim": width, "causal": 1}
        with sdpa_kernel(backend):
            yield row | {"pass": "fwd"}, attend
            yield row | {"pass": "bwd"}, backward(attend(), q, k, v)


def streamed(op: str, x: Tensor, passes: float) -> dict[str, Any]:
    """The row of an op whose compulsory traffic is `passes` times the size of `x`."""
    dtype = "bf16" if x.dtype == torch.bfloat16 else "fp32"
    return {"dtype": dtype, "op": op, "elements": x.numel(), "bytes_moved": round(passes * x.nbytes)}


def adam(dtype: str, fused: bool) -> tuple[dict[str, Any], Call]:
    weights = [random(4096, 4096, dtype=dtype, grad=True) for _ in range(16)]
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    optimizer = torch.optim.AdamW(weights, fused=fused, foreach=not fused)
    return streamed("adamw_fused" if fused else "adamw_foreach", torch.stack([*weights]), 7), optimizer.step


def streaming() -> Timings:
    """Ops that PyTorch runs as one kernel, or nearly so."""
    for tokens in (8192, 32768):
        x, y, scale = random(tokens, 4096, grad=True), random(tokens, 4096), random(4096, grad=True)
        yield streamed("copy", x, 2), y.clone
        yield streamed("cast_to_fp32", x, 3), y.float
        yield streamed("add", x, 3), partial(torch.add, x, y)
        yield streamed("mul", x, 3), partial(torch.mul, x, y)
        ops: dict[str, tuple[Callable[[], Tensor], list[Tensor]]] = {
            "silu": (partial(functional.silu, x), [x]),
            "gelu": (partial(functional.gelu, x, approximate="tanh"), [x]),
            "rmsnorm": (partial(functional.rms_norm, x, [4096], scale), [x, scale]),
            "layernorm": (partial(functional.layer_norm, x, [4096], scale), [x, scale]),
        }
        for op, (forward, inputs) in ops.items():
            yield streamed(op, x, 2), forward
            yield streamed(f"{op}_backward", x, 3), backward(forward(), *inputs)
    for vocab in (32000, 128256):
        logits = random(4096, vocab, dtype="fp32", grad=True)
        yield streamed("log_softmax", logits, 2), partial(logits.log_softmax, -1)
        yield streamed("log_softmax_backward", logits, 3), backward(logits.log_softmax(-1), logits)
    for dtype in TYPES:
        yield adam(dtype, fused=True)


def composites() -> Timings:
    """Ops of several kernels, as transformers writes them. They move far more than the compulsory bytes."""
    x, scale = random(8192, 4096, grad=True), random(4096, grad=True)

    def norm() -> Tensor:
        wide = x.float()
        return scale * (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-5)).to(x.dtype)

    yield streamed("unfused_rmsnorm", x, 2), norm
    yield streamed("unfused_rmsnorm_backward", x, 3), backward(norm(), x, scale)
    logits, labels = random(4096, 128256, grad=True), torch.randint(128256, (4096,), device=DEVICE)

    def loss() -> Tensor:
        return functional.cross_entropy(logits.float(), labels)

    yield streamed("cross_entropy", logits, 1), loss
    yield streamed("cross_entropy_backward", logits, 2), backward(loss(), logits)
    for dtype in TYPES:
        yield adam(dtype, fused=False)


def reductions() -> Timings:
    for dtype in TYPES:
        for power in (16, 20, 24, 26, 28):
            x, y = random(2**power, dtype=dtype), random(2**power, dtype=dtype)
            yield streamed("sum", x, 1), x.sum
            yield streamed("dot", x, 2), partial(torch.dot, x, y)
        matrix, vector = random(16384, 16384, dtype=dtype), random(16384, dtype=dtype)
        yield streamed("row_sums", matrix, 1), partial(matrix.sum, 1)
        yield streamed("column_sums", matrix, 1), partial(matrix.sum, 0)
        yield streamed("matvec", matrix, 1), partial(torch.mv, matrix, vector)
        yield streamed("transposed_matvec", matrix, 1), partial(torch.mv, matrix.T, vector)


def host_link() -> Timings:
    for size in (2**20, 2**24, 2**28):
        host = torch.ones(size, dtype=torch.uint8, pin_memory=DEVICE == "cuda")
        device = host.to(DEVICE)
        yield {"direction": "to_device", "bytes": size}, partial(device.copy_, host, non_blocking=True)
        yield {"direction": "to_host", "bytes": size}, partial(host.copy_, device, non_blocking=True)


def launches() -> Iterator[dict[str, Any]]:
    """Seconds for each op when the tensors are too small to matter."""
    x, count = random(64, 64), 200
    ops: dict[str, Callable[[Tensor], Tensor]] = {"mul": partial(torch.mul, x), "mm": partial(torch.mm, x)}

    def chain(op: Callable[[Tensor], Tensor], value: Tensor) -> Tensor:
        for _ in range(count):
            value = op(value)
        return value

    for name, op in ops.items():
        plain, recorded = partial(chain, op, x), partial(chain, op, random(64, 64, grad=True))
        leaf = random(64, 64, grad=True)
        seconds = {
            "host, no autograd": host_seconds(plain),
            "host, forward": host_seconds(recorded),
            "host, backward": host_seconds(backward(chain(op, leaf), leaf)),
            "gpu, queued": CLOCK.burst(plain, calls=1),
        }
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            plain()
        seconds["gpu, graph"] = CLOCK.burst(graph.replay, calls=1)
        for how, total in seconds.items():
            side, _, mode = how.partition(", ")
            yield {"op": name, "side": side, "mode": mode, "seconds": f"{total / count:.3g}"}


def long_product() -> Iterator[dict[str, Any]]:
    """One large product without a pause, in half seconds: shows how the clock settles."""
    call = partial(torch.mm, random(8192, 8192), random(8192, 8192).T)
    count = math.ceil(0.5 / CLOCK.burst(call))
    elapsed = 0.0
    for _ in range(8):
        with card.watch() as readings:
            seconds = CLOCK.seconds_each(call, count)
        elapsed += seconds * count
        yield {"after_s": f"{elapsed:.2f}", "tflops": f"{2 * 8192**3 / seconds / 1e12:.1f}"} | readings


def timed(timings: Timings, timer: Callable[[Call], float]) -> Iterator[dict[str, Any]]:
    return (row | {"seconds": f"{timer(call):.5g}"} for row, call in timings)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cluster", help="the preset that describes this GPU")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--match", default="", help="only tables whose name this expression finds")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    source = f"{torch.cuda.get_device_name()} torch {torch.__version__}"
    tables = {
        "gemm-burst": timed(products(), CLOCK.burst),
        "streaming": timed(streaming(), CLOCK.burst),
        "composites": timed(composites(), CLOCK.burst),
        "reductions": timed(reductions(), CLOCK.burst),
        "host-link": timed(host_link(), CLOCK.burst),
        "attention-flash-burst": timed(attention(SDPBackend.FLASH_ATTENTION), CLOCK.burst),
        "attention-cudnn-burst": timed(attention(SDPBackend.CUDNN_ATTENTION), CLOCK.burst),
        "grouped-burst": timed(grouped_products(), CLOCK.burst),
        "long-product": long_product(),
        "gemm-sustained": timed(products(shortest=768), CLOCK.sustained),
        "attention-cudnn-sustained": timed(attention(SDPBackend.CUDNN_ATTENTION), CLOCK.sustained),
        "grouped-sustained": timed(grouped_products(), partial(CLOCK.sustained, duration=0.1)),
        "launches": launches(),
    }
    for name, rows in tables.items():
        if not re.search(options.match, name):
            continue
        with (options.folder / f"{name}.csv").open("w", newline="", buffering=1) as file:
            writer = csv.writer(file, lineterminator="\n")
            try:
                for index, row in enumerate(rows):
                    if index == 0:
                        writer.writerow(["gpu", *row, "source"])
                    writer.writerow([options.cluster, *row.values(), source])
            except RuntimeError as error:
                print(name, "failed:", error, flush=True)


if __name__ == "__main__":
    main()
