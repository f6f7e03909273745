"""What the commands return."""

from __future__ import annotations

import html
import json
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas

    from ._core import Report

_decode = json.JSONDecoder().raw_decode


class Result(Mapping[str, Any]):
    """A command's answer. It is indexed as the command's JSON is, and `dict(result)` is that JSON.

    It prints as the command's text, and a notebook shows its page with the charts.
    """

    def __init__(self, report: Report) -> None:
        self._report = report
        self._members: dict[str, Any] = {}

    @cached_property
    def _text(self) -> str:
        return self._report.json()

    @cached_property
    def _keys(self) -> list[str]:
        return list(json.loads(self._text))

    def __getitem__(self, key: str) -> Any:
        # Parsing all of it would take as long as the estimate, so only this member is parsed. The members of
        # the outermost object are the only lines that are indented by two spaces and open with a key.
        if key not in self._members:
            opening = f"\n  {json.dumps(key)}: "
            start = self._text.find(opening)
            if start < 0:
                raise KeyError(key)
            self._members[key] = _decode(self._text, start + len(opening))[0]
        return self._members[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __repr__(self) -> str:
        return self._report.text() + "".join(f"warning: {line}\n" for line in self.warnings)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(repr(self))  # IPython would list it as a dict

    @property
    def warnings(self) -> list[str]:
        """What the command writes to standard error."""
        return self._report.warnings()

    @property
    def tables(self) -> list[str]:
        """The names that `table` and `to_pandas` take."""
        return self._report.table_names()

    def _columns_and_rows(self, name: str | None, by: str | None) -> tuple[list[str], list[list[Any]]]:
        table = json.loads(self._report.table_json(name or next(iter(self.tables), ""), by or ""))
        return table["columns"], table["rows"]

    def table(self, name: str | None = None, *, by: str | None = None) -> list[dict[str, Any]]:
        """The rows of a table, by default the first. `by` is "rank", "node" or "leaf", for the matrix."""
        columns, rows = self._columns_and_rows(name, by)
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def to_pandas(self, name: str | None = None, *, by: str | None = None) -> pandas.DataFrame:
        """The same as a data frame."""
        import pandas

        columns, rows = self._columns_and_rows(name, by)
        return pandas.DataFrame(rows, columns=columns)

    @cached_property
    def html(self) -> str:
        """The page that `--html` writes."""
        return self._report.html()

    def _repr_html_(self) -> str | None:
        if not self._report.has_html():
            return None
        # A frame keeps the page's styles and script apart from the notebook's.
        return (
            f'<iframe srcdoc="{html.escape(self.html)}" sandbox="allow-scripts" title="shardline" '
            'style="width: 100%; height: 900px; border: 0; resize: vertical"></iframe>'
        )


class Sweep(Result):
    """The ranked plans, which are under "plans"."""

    def scenario(self, index: int = 0) -> dict[str, Any]:
        """The plan `self["plans"][index]` as a complete scenario, for `estimate` or `simulate`."""
        document: dict[str, Any] = json.loads(self._report.scenario(range(len(self["plans"]))[index]))
        return document
