"""Names the GPU and the software, and reads the GPU's clock and power while it works."""

import platform
import statistics
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pynvml
import torch


def handle() -> Any:
    """NVML's handle of the GPU that PyTorch uses."""
    pynvml.nvmlInit()
    return pynvml.nvmlDeviceGetHandleByIndex(torch.cuda._get_nvml_device_index(0))


def describe() -> dict[str, Any]:
    """The card, its host and the versions below the model's code."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    cpus = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "card": torch.cuda.get_device_name(),
        "power_limit_w": pynvml.nvmlDeviceGetEnforcedPowerLimit(handle()) // 1000,
        "usable_mib": torch.cuda.mem_get_info()[1] // 2**20,
        "host": f"{len(cpus)} x {cpus[0] if cpus else platform.machine()}",
        "versions": {
            "driver": pynvml.nvmlSystemGetDriverVersion(),
            "torch": str(torch.__version__),
            "cudnn": torch.backends.cudnn.version(),
        },
    }


@contextmanager
def watch() -> Iterator[dict[str, int]]:
    """Fills the dictionary, on leaving, with the median SM clock and the last power reading."""
    gpu = handle()
    done = threading.Event()
    clocks: list[int] = []

    def sample() -> None:
        while not done.wait(0.07):
            clocks.append(pynvml.nvmlDeviceGetClockInfo(gpu, pynvml.NVML_CLOCK_SM))

    thread = threading.Thread(target=sample)
    thread.start()
    readings: dict[str, int] = {}
    try:
        yield readings
    finally:
        done.set()
        thread.join()
    if clocks:
        readings["sm_mhz"] = round(statistics.median(clocks))
    readings["power_w"] = pynvml.nvmlDeviceGetPowerUsage(gpu) // 1000
