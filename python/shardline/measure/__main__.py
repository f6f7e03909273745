"""Times a scenario's heaviest ops with PyTorch, and prints each beside its prediction.

The scenario and any further flags are those of `shardline validate ops`. The file that is written goes to
`shardline validate ops --from` and to `shardline calibrate`.
"""

import argparse
import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from ..__main__ import PROGRAM

BAD_INPUT = 2
UNAVAILABLE = 3


def fail(status: int, message: str) -> NoReturn:
    print(f"shardline: error: {message}", file=sys.stderr)
    sys.exit(status)


def parse() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(
        "python -m shardline.measure",
        "%(prog)s SCENARIO --output FILE [OPTION...]",
        __doc__,
        allow_abbrev=False,
    )
    parser.add_argument("--output", type=Path, required=True, metavar="FILE", help="saved after each op")
    parser.add_argument("--force", action="store_true", help="replace that file if it exists")
    parser.add_argument("--device", choices=["gpu", "cpu"], default="gpu", help="cpu only tests this program")
    parser.add_argument("--ranks", type=int, help="for the collectives; by default all GPUs, or 2 on the CPU")
    parser.add_argument("--seconds", type=float, default=0.5, help="of sustained load for each op (0.5)")
    parser.add_argument("--program", type=Path, default=PROGRAM, help="another shardline than the package's")
    options, scenario = parser.parse_known_args()
    if not 0 < options.seconds <= 600:
        parser.error("--seconds: use more than 0 and at most 600")
    if options.ranks is not None and not 1 <= options.ranks <= 64:
        parser.error("--ranks: use 1 to 64")
    if options.output.is_dir() or not options.output.parent.is_dir():
        parser.error(f"--output: {options.output} is not a file in a folder that exists")
    if options.output.exists() and not options.force:
        parser.error(f"--output: {options.output} exists: name another file, or pass --force")
    if not options.program.is_file():
        parser.error(f"--program: there is no {options.program}")
    return options, scenario


def main() -> int:
    options, scenario = parse()
    validate = [options.program.absolute(), "validate", "ops"]
    listed = subprocess.run([*validate, *scenario, "--json"], stdout=subprocess.PIPE, check=False)
    if listed.returncode != 0:
        return listed.returncode
    if find_spec("torch") is None:
        fail(UNAVAILABLE, "this needs PyTorch: pip install torch")
    import torch

    from .run import measure

    device = "cpu" if options.device == "cpu" else "cuda"
    gpus = torch.cuda.device_count()
    if device == "cuda" and gpus == 0:
        fail(UNAVAILABLE, "PyTorch sees no GPU")
    ranks = options.ranks or (gpus if device == "cuda" else 2)
    if device == "cuda" and ranks > gpus:
        fail(BAD_INPUT, f"--ranks: PyTorch sees {gpus} GPUs, not {ranks}")

    run = json.loads(listed.stdout)

    def save() -> None:
        draft = options.output.with_name(f".{options.output.name}.part")
        draft.write_text(json.dumps(run, indent=1) + "\n")
        draft.replace(options.output)

    try:
        measure(run, device, ranks, options.seconds, save)
    except OSError as error:
        fail(1, str(error))
    return subprocess.run([*validate, "--from", options.output.absolute()], check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
