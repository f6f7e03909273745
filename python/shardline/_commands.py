"""The commands. Each imports the compiled module itself, so that `shardline.measure` runs without it."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from ._arguments import Document, Option, encoded
from ._result import Result, Sweep

Progress: TypeAlias = Callable[[float], object]


def estimate(scenario: Document | None = None, **options: Option) -> Result:
    """Traffic, memory, step time and cost of one plan. A plan that does not fit is an answer, not an error.

    Keywords win over the scenario: `model`, `cluster`, any plan key, `tokens`, `price` and so on.
    """
    from . import _core

    return Result(_core.estimate(encoded(scenario=scenario, **options)))


def sweep(scenario: Document | None = None, *, progress: Progress | None = None, **options: Option) -> Sweep:
    """The best plans. A plan key that is left out is searched, and any key takes a list.

    `progress` is called 20 times a second with the share that is done.
    """
    from . import _core

    return Sweep(_core.sweep(encoded(scenario=scenario, **options), progress))


def simulate(
    scenario: Document | None = None, *, progress: Progress | None = None, **options: Option
) -> Result:
    """One step's traffic on a fabric. The cluster's network keys, such as `routing`, are keywords too.

    `progress` is as in `sweep`.
    """
    from . import _core

    return Result(_core.simulate(encoded(scenario=scenario, **options), progress))


def model(model: Document) -> Result:
    """The card of a preset, a native model or a Hugging Face config."""
    from . import _core

    return Result(_core.model(encoded(model=model)))


def collective(
    op: str, *, bytes: float, ranks: int, nodes: int | None = None, cluster: Document | None = None
) -> Result:
    """The time of one collective, by algorithm. `bytes` is the whole tensor, as nccl-tests counts it."""
    from . import _core

    return Result(_core.collective(encoded(op=op, bytes=bytes, ranks=ranks, nodes=nodes, cluster=cluster)))


def einsum(
    expression: Document, shapes: str | Iterable[Iterable[int]] | None = None, **options: Option
) -> Result:
    """The best order of an einsum and its time, as in `einsum("ab,bc->ac", [(2, 3), (3, 4)])`."""
    from . import _core

    return Result(_core.einsum(encoded(expression=expression, shapes=shapes, **options), None))
