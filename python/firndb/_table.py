"""Tables and streams, without SQL. They share their connection's transaction."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from . import _native
from ._filter import Filter, predicate
from ._result import Result
from ._values import EPOCH, constant
from .errors import ProgrammingError

if TYPE_CHECKING:
    import pyarrow

    from ._connection import Connection

_LONGEST_DEAF_WAIT_SECONDS = 0.1


@dataclass(frozen=True)
class Outcome:
    """How many rows a write changed, and its id for `AT(STATEMENT => …)`."""

    inserted: int
    updated: int
    deleted: int
    query_id: str


@dataclass(frozen=True)
class Change:
    """A statement in a table's history."""

    version: int
    committed_at: datetime
    operation: str
    outcome: Outcome


def rows(data: object) -> _native.Rows:
    from . import _arrow_in

    return _arrow_in.rows(data)


def names(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _clause(condition: bool | Filter) -> _native.Predicate | None:
    return None if condition is False else _native.Predicate.all() if condition is True else predicate(condition)


class Table:
    """A table. The handle follows it through renames, and fails once it is dropped.

    Writes take what `Connection.register` does. Columns are matched by name, and those left out take their defaults.
    Each write is one statement: if it fails, it changes nothing.
    """

    def __init__(self, connection: Connection, name: str, handle: _native.Table) -> None:
        self._connection = connection
        self._name = name
        self._handle = handle

    @property
    def schema(self) -> pyarrow.Schema:
        """The columns, in the Arrow types that scans give."""
        return self.scan().schema

    @property
    def version(self) -> int:
        """The last commit that changed the table."""
        return self._handle.version()

    def history(self) -> list[Change]:
        """The statements that time travel can still reach, oldest first."""
        return [
            Change(version, EPOCH + timedelta(microseconds=committed_at), operation, Outcome(*written))
            for version, committed_at, operation, written in self._handle.history()
        ]

    def scan(
        self, columns: str | Sequence[str] | None = None, *, filter: Filter | None = None, version: int | None = None
    ) -> Result:
        """The rows that pass `filter`, now or at a version. Partitions that cannot match are not read."""
        condition = _native.Predicate.all() if filter is None else predicate(filter)
        return Result(self._handle.scan(None if columns is None else names(columns), condition, version))

    def changes(
        self, start: int, end: int | None = None, *, kind: Literal["net", "append_only", "all"] = "net"
    ) -> Result:
        """What changed after the version `start`, up to `end` or now, labelled by `METADATA$ACTION` and the like."""
        return Result(self._handle.changes(start, end, kind))

    def append(self, data: object) -> Outcome:
        """Adds rows."""
        return Outcome(*self._handle.append(rows(data)))

    def overwrite(self, data: object) -> Outcome:
        """Replaces all rows."""
        return Outcome(*self._handle.overwrite(rows(data)))

    def merge(
        self,
        data: object,
        on: str | Sequence[str],
        *,
        update: bool | Filter = True,
        insert: bool | Filter = True,
        delete: bool | Filter = False,
    ) -> Outcome:
        """Updates the rows whose keys, the columns `on`, match those of a row of `data`, and inserts the rest.

        Each action is taken always, never, or where the row of `data` passes a filter. `delete` is tried before
        `update`. A column that only a filter uses need not be in the table.
        """
        clauses = [_clause(delete), _clause(update), _clause(insert)]
        if not names(on) or not any(clauses):
            raise ProgrammingError("a merge needs a key and an action; give `on`, and leave `update` or `insert` on")
        return Outcome(*self._handle.merge(rows(data), names(on), clauses))

    def update(self, values: Mapping[str, object], filter: Filter) -> Outcome:
        """Sets columns to constants in the rows that pass `filter`."""
        constants = {name: constant(value, f"the value for column {name!r}") for name, value in values.items()}
        return Outcome(*self._handle.update(constants, predicate(filter)))

    def delete(self, filter: Filter) -> Outcome:
        """Deletes the rows that pass `filter`."""
        return Outcome(*self._handle.delete(predicate(filter)))

    def clone(self, name: str, *, version: int | None = None) -> Table:
        """Makes an independent table with the rows of now or of a version, without copying any data."""
        return Table(self._connection, name, self._handle.clone_as(name, version))

    def export_iceberg(
        self, directory: str | os.PathLike[str], *, version: int | None = None, truncate_nanoseconds: bool = False
    ) -> Path:
        """Adds a snapshot to the Iceberg table in a directory, at first a new one, and gives its metadata file."""
        return self._handle.export_iceberg(directory, version, truncate_nanoseconds)

    def create_stream(self, name: str, *, append_only: bool = False, show_initial_rows: bool = False) -> Stream:
        """Creates a stream of the changes from now on, or of the inserts alone, perhaps after the present rows."""
        return Stream(self._connection, name, self._handle.create_stream(name, append_only, show_initial_rows))

    def __repr__(self) -> str:
        return f"<firndb.Table {self._name}>"

    def _repr_html_(self) -> str:
        return f"<b>{escape(self._name)}</b> at version {self.version}{self.scan()._repr_html_()}"


class Stream:
    """The changes to a table that have not been consumed yet."""

    def __init__(self, connection: Connection, name: str, handle: _native.Stream) -> None:
        self._connection = connection
        self._name = name
        self._handle = handle

    def peek(self) -> Result:
        """What the stream holds, without consuming it."""
        return Result(self._handle.peek())

    def consume(self) -> Result:
        """The changes as of the start of the open transaction, whose commit moves the stream past them.

        So they are handled exactly once, together with that transaction's writes. Other consumers wait meanwhile.
        """
        if not self._connection.in_transaction and self._connection.autocommit:
            raise ProgrammingError(
                f"stream {self._name} would lose its changes before they are used; consume it inside "
                "`with connection.transaction():`"
            )
        return Result(self._handle.consume())

    def has_data(self) -> bool:
        """Whether it may hold changes, judged from metadata alone. It is never wrongly False."""
        return self.wait(0)

    def wait(self, timeout: float = float("inf")) -> bool:
        """Sleeps until `has_data` is true or so many seconds have passed, and returns which."""
        deadline = time.monotonic() + timeout
        while True:
            left = max(deadline - time.monotonic(), 0)
            has_data = self._handle.wait(timedelta(seconds=min(left, _LONGEST_DEAF_WAIT_SECONDS)))
            if has_data or left <= _LONGEST_DEAF_WAIT_SECONDS:
                return has_data

    def __repr__(self) -> str:
        return f"<firndb.Stream {self._name}>"
