"""Writes recorded.json. Run it through scripts/record-oracles."""

import json
import os
import sys
import tempfile
from datetime import timedelta
from importlib.metadata import version
from pathlib import Path

import torch
import torch.distributed as dist

from cases import RANKS, STEPS
from meter import measure
from training import Trainer

# DDP settles its buckets in the second step; DTensor and the pipeline infer shapes in the first.
WARM_UP_STEPS = 2


def run_rank(rank, folder):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    store = dist.FileStore(str(folder / "store"), RANKS)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=RANKS, timeout=timedelta(minutes=2))
    figures = {}
    for name, scenario in STEPS.items():
        if rank == 0:
            print(name, file=sys.stderr)
        trainer = Trainer(scenario)
        for _ in range(WARM_UP_STEPS):
            trainer.step()
        figures[name] = {"stage": trainer.stage} | measure(trainer.step)
    (folder / f"{rank}.json").write_text(json.dumps(figures))
    dist.barrier()
    dist.destroy_process_group()


def record_steps():
    # The ranks meet through a file and talk over loopback only.
    os.environ["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        torch.multiprocessing.spawn(run_rank, (folder,), RANKS)
        ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in range(RANKS)]
    return {name: {"scenario": STEPS[name], "ranks": [rank[name] for rank in ranks]} for name in STEPS}


def to_json(value, depth=0):
    """One line for each scenario and each rank, so that a new recording gives a readable diff."""
    indent = "\n" + "  " * (depth + 1)
    if isinstance(value, dict) and depth < 3:
        members = (f"{json.dumps(key)}: {to_json(item, depth + 1)}" for key, item in value.items())
        return "{" + indent + f",{indent}".join(members) + indent[:-2] + "}"
    if isinstance(value, list) and isinstance(value[0], dict):
        return "[" + indent + f",{indent}".join(map(json.dumps, value)) + indent[:-2] + "]"
    return json.dumps(value)


def main():
    from saved_tensors import record_layers  # here, so that the ranks need not load transformers

    recording = {
        "versions": {package: version(package) for package in ("torch", "transformers")},
        "layers": record_layers(),
        "steps": record_steps(),
    }
    Path(__file__).with_name("recorded.json").write_text(to_json(recording) + "\n")


if __name__ == "__main__":
    main()
