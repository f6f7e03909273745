"""Records the actions of PyTorch's ScheduleDualPipeV. Usage: python dual_pipe.py FILE"""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import torch
from torch.distributed.pipelining import schedules

LETTERS = {
    schedules.FORWARD: "F",
    schedules.BACKWARD_INPUT: "I",
    schedules.BACKWARD_WEIGHT: "W",
    schedules.FULL_BACKWARD: "IW",
}


def actions(stages: int, micro_batches: int, rank: int) -> str:
    """Each as its letter, its place in the model and its micro-batch. A full backward is I and then W."""
    schedule = SimpleNamespace(pp_group_size=stages, _n_microbatches=micro_batches)
    listed = schedules.ScheduleDualPipeV._calculate_single_rank_operations(schedule, rank)
    return " ".join(
        f"{letter}{part.stage_index}.{part.microbatch_index}"
        for action in listed
        for part in action.sub_actions or [action]
        for letter in LETTERS[part.computation_type]
    )


cases = [
    {"pp": stages, "micro_batches": count, "ranks": [actions(stages, count, rank) for rank in range(stages)]}
    for stages, count in [(2, 4), (2, 7), (3, 6), (4, 8), (4, 11), (5, 12)]
]
with Path(sys.argv[1]).open("w") as file:
    json.dump({"torch": torch.__version__, "cases": cases}, file, indent=1)
    file.write("\n")
