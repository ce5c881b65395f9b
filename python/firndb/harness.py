"""Measures how well queries prune under different layouts of a table, and recommends a clustering key.

It works on a copy in the temporary directory, and never changes the table.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from html import escape
from typing import Any, Literal

from . import _native
from ._connection import Connection
from ._table import names

__all__ = ["Report", "Workload"]


class Workload:
    """Rows, and the queries that are asked of them. Repeat a query to give it more weight."""

    def __init__(self, workload: _native.Workload) -> None:
        self._workload = workload

    @classmethod
    def table(cls, connection: Connection, table: str, queries: str | Sequence[str]) -> Workload:
        """A table of a database. The queries run in its schema, and may join other tables."""
        return cls(_native.Workload.table(connection._session, table, _script(queries)))

    @classmethod
    def parquet(cls, pattern: str | os.PathLike[str], table: str, queries: str | Sequence[str]) -> Workload:
        """The Parquet files that match a path or pattern, which the queries know as `table`."""
        return cls(_native.Workload.parquet(os.fspath(pattern), table, _script(queries)))

    @classmethod
    def builtin(
        cls,
        name: Literal["tpch", "time-ordered", "shuffled", "skewed", "late-arriving"],
        *,
        rows: int = 1_000_000,
        seed: int = 1,
        queries: str | Sequence[str] | None = None,
    ) -> Workload:
        """Generated rows, with their own queries unless others are given."""
        return cls(_native.Workload.builtin(name, rows, seed, None if queries is None else _script(queries)))

    def compare(
        self, keys: str | Sequence[str] = (), *, partition_rows: Sequence[int] = (), payback_runs: int | None = None
    ) -> Report:
        """Builds and measures each layout.

        `keys` are written as `"a, b"` or `"HILBERT(a, b)"`, and by default come from the queries' filters. They are
        compared at the first of `partition_rows`, and the best is tried at the others. A key is recommended only if
        `payback_runs` runs of the workload, by default 100, repay its rewrite.
        """
        figures, page = self._workload.compare(names(keys), partition_rows, payback_runs)
        return Report(json.loads(figures), page)


def _script(queries: str | Sequence[str]) -> str:
    return "\n;".join(names(queries))


class Report:
    """What a comparison found. A notebook shows it with its pictures."""

    def __init__(self, figures: dict[str, Any], page: str) -> None:
        self.figures = figures
        """Every measurement, as `firndb bench pruning --format json` prints them."""
        self.html = page
        """A page that needs no other file."""
        self.key: str | None = figures["recommendation"]["key"]
        """What should follow `CLUSTER BY`, or None if no key is worth its rewrite."""

    def __repr__(self) -> str:
        return "\n".join([*self.figures["warnings"], self.figures["recommendation"]["summary"]])

    def _repr_html_(self) -> str:
        # In a frame, so that its styles leave the notebook alone.
        return f'<iframe sandbox srcdoc="{escape(self.html)}" style="width: 100%; height: 48em; border: 0"></iframe>'
