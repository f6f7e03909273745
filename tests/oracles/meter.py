"""Counts the collectives and matrix FLOPs of one rank, at PyTorch's dispatcher."""

from collections import Counter

import torch
from torch.distributed.tensor import DTensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.flop_counter import FlopCounterMode

COLLECTIVES = {
    "allreduce_": "all_reduce",
    "all_reduce": "all_reduce",
    "_allgather_base_": "all_gather",
    "all_gather_into_tensor": "all_gather",
    "_reduce_scatter_base_": "reduce_scatter",
    "reduce_scatter_tensor": "reduce_scatter",
    "all_to_all_single": "all_to_all",
    "send": "send_recv",
}
SENDS_NOTHING = {"recv_", "wait_tensor", "_wrap_tensor_autograd"}


def size_of(argument):
    return sum(leaf.nbytes for leaf in tree_leaves(argument) if isinstance(leaf, torch.Tensor))


class PayloadMeter(TorchDispatchMode):
    """A payload is the whole tensor: what an all-gather returns, and what a reduce-scatter takes."""

    def __init__(self):
        super().__init__()
        self.payloads = Counter()

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if DTensor in types:
            return NotImplemented  # DTensor lowers the op, and the local ops and collectives come back here
        result = func(*args, **(kwargs or {}))
        name = func.overloadpacket.__name__
        if "c10d" in func.namespace and name not in SENDS_NOTHING:
            # An unknown collective raises, so none goes uncounted.
            self.payloads[COLLECTIVES[name]] += max(map(size_of, (*args, result)))
        return result


def measure(step):
    # The FLOP counter is the outer mode, so that it sees this rank's shapes and not a DTensor's global ones.
    with FlopCounterMode(display=False) as flops, PayloadMeter() as meter:
        step()
    return {"matmul_flops": flops.get_total_flops(), "payload_bytes": dict(sorted(meter.payloads.items()))}
