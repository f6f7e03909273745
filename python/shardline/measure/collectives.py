"""Times collectives over the GPUs of this machine, a process each; on the CPU, through gloo over loopback."""

import os
import tempfile
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import distributed

from .kernels import Op
from .timing import Call, Clock

WARM_UPS = 3
CALLS = 20  # fixed, because all ranks must make the same calls

# PyTorch has renamed these two.
all_gather = getattr(distributed, "all_gather_single", None) or distributed.all_gather_into_tensor
reduce_scatter = getattr(distributed, "reduce_scatter_single", None) or distributed.reduce_scatter_tensor


def collective(op: Op, group: Any, device: str) -> Call:
    whole = torch.zeros(op["bytes"] // 2, dtype=torch.bfloat16, device=device)
    piece = whole[: len(whole) // op["ranks"]].clone()
    other = torch.empty_like(whole)
    peer = 1 - distributed.get_rank()

    def exchange() -> None:
        ways = ((distributed.isend, whole), (distributed.irecv, other))
        for work in distributed.batch_isend_irecv(
            [distributed.P2POp(way, tensor, peer, group) for way, tensor in ways]
        ):
            work.wait()

    calls: dict[str, Call] = {
        "all_reduce": partial(distributed.all_reduce, whole, group=group),
        "all_gather": partial(all_gather, whole, piece, group=group),
        "reduce_scatter": partial(reduce_scatter, piece, whole, group=group),
        "all_to_all": partial(distributed.all_to_all_single, other, whole, group=group),
        "send_recv": exchange,
    }
    return calls[op["collective"]]


def _run_rank(rank: int, ranks: int, ops: list[Op], device: str, folder: Path) -> None:
    if device == "cpu":
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    else:
        torch.cuda.set_device(rank)
    backend = "gloo" if device == "cpu" else "nccl"
    store = distributed.FileStore(str(folder / "store"), ranks)
    distributed.init_process_group(
        backend, store=store, rank=rank, world_size=ranks, timeout=timedelta(minutes=1)
    )
    groups = {size: distributed.new_group(range(size)) for size in sorted({op["ranks"] for op in ops})}
    clock = Clock(device)
    for op in ops:
        seconds = torch.zeros(1, device=device)
        if rank < op["ranks"]:
            call = collective(op, groups[op["ranks"]], device)
            clock.seconds_each(call, WARM_UPS)
            seconds += clock.seconds_each(call, CALLS)
        distributed.all_reduce(seconds, distributed.ReduceOp.MAX)
        slowest = seconds.item()
        if rank == 0:
            with (folder / "seconds").open("a") as file:
                print(slowest, file=file)
    distributed.destroy_process_group()


def time_collectives(ops: list[Op], ranks: int, device: str) -> None:
    """Narrows each op to the ranks that there are, and adds its time. A failure ends the rest."""
    for op in ops:
        op["ranks"] = min(op["ranks"], ranks)
        unit = 2 * op["ranks"]  # a 16-bit value for each
        op["bytes"] = max(unit, op["bytes"] // unit * unit)
    ranks = max(op["ranks"] for op in ops)
    with tempfile.TemporaryDirectory() as name:
        times = Path(name, "seconds")
        times.touch()
        failure = ""
        try:
            torch.multiprocessing.spawn(_run_rank, (ranks, ops, device, Path(name)), nprocs=ranks)
        except (
            torch.multiprocessing.ProcessRaisedException,
            torch.multiprocessing.ProcessExitedException,
        ) as error:
            failure = str(error).strip().splitlines()[-1]
        seconds = [float(line) for line in times.read_text().split()]
    for index, op in enumerate(ops):
        op |= {"sustained_seconds": seconds[index]} if index < len(seconds) else {"error": failure}
