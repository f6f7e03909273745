"""The `shardline` command: hands the process over to the program that the package carries."""

import os
import sys
from pathlib import Path
from typing import NoReturn

PROGRAM = Path(__file__).with_name("shardline")


def main() -> NoReturn:
    os.execv(PROGRAM, ["shardline", *sys.argv[1:]])


if __name__ == "__main__":
    main()
