"""Turns Python values into the JSON that the library takes."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, SupportsFloat, TypeAlias

Document: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""The path of a file, or a dict with its content. For a model or a cluster, also the name of a preset."""

Option: TypeAlias = Document | SupportsFloat | Iterable[Any] | None
"""The value of a flag. None leaves the flag out."""


class Error(ValueError):
    """The input cannot be answered. The message is that of the command."""

    __module__ = "shardline"


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):  # NumPy's and pandas' numbers and arrays
        return value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, bytes):
        return list(value)
    raise TypeError(f"{value!r} is not a number, text, a path, a list or a dict")


_encode = json.JSONEncoder(default=_plain).encode


def encoded(**arguments: Option) -> str:
    try:
        return _encode(arguments)
    except (TypeError, ValueError) as error:
        raise Error(str(error)) from None
