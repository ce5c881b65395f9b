"""The cursor of DB-API 2.0."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

from . import _native, _values
from ._result import Result, Row
from .errors import Error, InterfaceError, ProgrammingError

if TYPE_CHECKING:
    from ._arrow_out import ColumnDescription
    from ._connection import Connection


class Cursor:
    """Runs statements on its connection, and steps through the rows of the last one.

    Every statement has rows: a change gives its counts, and a definition a line of status.
    """

    lastrowid = None

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.arraysize = 1
        """How many rows `fetchmany` gives unless it is told."""
        self._result: Result | None = None
        self._unread: Iterator[Row] = iter(())
        self._failure: BaseException | None = None
        self._is_closed = False

    def execute(self, sql: str, parameters: _values.Parameters | None = None) -> Cursor:
        """Runs one statement, with a sequence of values for its `?` marks or a dict of them for its `:name` marks."""
        self._begin()
        return self._answer(self.connection.sql(sql, parameters))

    def executemany(self, sql: str, rows: Iterable[_values.Parameters]) -> Cursor:
        """Runs an INSERT, UPDATE, DELETE or MERGE for each row of parameters, as one statement: all or nothing."""
        self._begin()
        return self._answer(Result(self.connection._session.execute_many(sql, _numbered(rows))))

    def executescript(self, script: str) -> Cursor:
        """Runs statements in turn until one fails. The rows are those of the last."""
        self._begin()
        for statement in _native.split_script(script):
            # An error in the later rows of a query must stop the script too.
            if self._result is not None:
                reader = self._result._rows.reader()
                while reader.next_batch() is not None:
                    pass
            self.execute(statement)
        return self

    @property
    def description(self) -> list[ColumnDescription] | None:
        """For each column: its name, the name of its type, None twice, a NUMBER's precision and scale, and True."""
        from ._arrow_out import describe

        return None if self._result is None else [describe(field) for field in self._result.schema]

    @property
    def rowcount(self) -> int:
        """The rows that the last statement inserted, updated, deleted or loaded, or -1 for any other statement."""
        changed = None if self._result is None else self._result._rows.rows_changed
        return -1 if changed is None else changed

    @property
    def query_id(self) -> str | None:
        """The id of the last statement, for `AT(STATEMENT => …)`."""
        return None if self._result is None else self._result.query_id

    def fetchone(self) -> Row | None:
        """The next row, or None after the last."""
        return next(iter(self._fetch(1)), None)

    def fetchmany(self, size: int | None = None) -> list[Row]:
        """The next rows, up to `size` or else `arraysize` of them."""
        return self._fetch(self.arraysize if size is None else size)

    def fetchall(self) -> list[Row]:
        """The remaining rows."""
        return self._fetch(None)

    def setinputsizes(self, sizes: object) -> None:
        """Does nothing, as the DB-API allows."""

    def setoutputsize(self, size: int, column: int | None = None) -> None:
        """Does nothing, as the DB-API allows."""

    def close(self) -> None:
        """Stops any query that is still producing rows. The cursor cannot be used again."""
        self._forget()
        self._is_closed = True

    def __iter__(self) -> Cursor:
        return self

    def __next__(self) -> Row:
        return next(iter(self._fetch(1)))

    def __enter__(self) -> Cursor:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise InterfaceError("the cursor is closed; make another with Connection.cursor()")
        self.connection._check_open()

    def _forget(self) -> None:
        self._result, self._unread, self._failure = None, iter(()), None

    def _begin(self) -> None:
        self._check_open()
        self._forget()

    def _answer(self, result: Result) -> Cursor:
        self._result, self._unread = result, iter(result)
        return self

    def _fetch(self, count: int | None) -> list[Row]:
        self._check_open()
        if self._result is None:
            raise ProgrammingError("the cursor has no rows to fetch; execute a statement first")
        # Otherwise a result that broke off would look complete.
        if self._failure is not None:
            raise ProgrammingError("an earlier fetch failed; execute the statement again") from self._failure
        rows = islice(self._unread, count)
        try:
            return list(rows)
        except BaseException as failure:
            self._failure = failure
            raise


def _numbered(rows: Iterable[_values.Parameters]) -> Iterator[list[object] | dict[str, object]]:
    for number, row in enumerate(rows, 1):
        try:
            yield _values.parameters(row)
        except Error as error:
            raise type(error)(f"row {number} of the parameters: {error}") from None
