"""Times calls on a GPU by its own events, or on the CPU by the host's clock."""

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import accumulate

import torch
from torch import Tensor

Call = Callable[[], object]


@dataclass(frozen=True)
class Clock:
    device: str
    """Either cpu or cuda, which is also PyTorch's name for an AMD GPU."""

    def seconds_each(self, call: Call, count: int) -> float:
        if self.device == "cpu":
            began = time.perf_counter()
            for _ in range(count):
                call()
            return (time.perf_counter() - began) / count
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        for _ in range(count):
            call()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000 / count

    def burst(self, call: Call, calls: int = 3) -> float:
        """The median of five bursts. On a GPU each is queued during a rest, which hides the host's time."""
        call()
        times = []
        for _ in range(5):
            if self.device != "cpu":
                torch.cuda._sleep(20_000_000)
            times.append(self.seconds_each(call, calls))
        return statistics.median(times)

    def sustained(self, call: Call, duration: float = 0.2) -> float:
        """The mean over `duration`, after as long again of the same load."""
        call()
        count = math.ceil(duration / self.seconds_each(call, 3))
        self.seconds_each(call, count)
        return self.seconds_each(call, count)

    def peak_bytes(self, call: Call) -> int:
        """The most that the call has allocated at once."""
        if self.device != "cpu":
            torch.cuda.reset_peak_memory_stats()
            before = torch.cuda.memory_allocated()
            call()
            return int(torch.cuda.max_memory_allocated() - before)
        # The CPU's allocator keeps no count, but tells the profiler of each change.
        with torch.autograd.profiler.profile(profile_memory=True) as profile:
            call()
        changes = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
        changes.sort(key=lambda event: event.start_ns())
        return int(max(accumulate(event.nbytes() for event in changes)))


def backward(result: Tensor, *inputs: Tensor) -> Call:
    return partial(torch.autograd.grad, result, inputs, torch.randn_like(result), retain_graph=True)
