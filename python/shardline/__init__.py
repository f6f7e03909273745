"""A cost model and traffic simulator for training transformers on GPU clusters.

Each function is the command of the same name, and its keywords are that command's flags:

>>> result = shardline.estimate(model="llama3-8b", cluster="h100", gpus=8, zero=1, seq=8192, global_batch=64)
>>> result["step"]["seconds"], result["fits"]
"""

from typing import TYPE_CHECKING

from ._arguments import Document, Error, Option
from ._commands import collective, einsum, estimate, model, simulate, sweep
from ._result import Result, Sweep

__all__ = [
    "Document",
    "Error",
    "Option",
    "Result",
    "Sweep",
    "collective",
    "einsum",
    "estimate",
    "model",
    "simulate",
    "sweep",
]


if TYPE_CHECKING:
    __version__: str
else:

    def __getattr__(name: str) -> str:
        if name != "__version__":
            raise AttributeError(f"module 'shardline' has no attribute {name!r}")
        from importlib.metadata import version  # slow to import, and the command starts through this file

        return version("shardline")
