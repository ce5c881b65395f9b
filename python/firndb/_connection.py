"""The connection of DB-API 2.0, with what firndb adds to it."""

from __future__ import annotations

import atexit
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from uuid import uuid4

from . import _native, _values, errors
from ._cursor import Cursor
from ._result import Result
from ._table import Stream, Table, rows

atexit.register(_native.cut_off_streams)


def connect(
    path: str | os.PathLike[str], *, autocommit: bool = True, catalog: str | None = None, storage: str | None = None
) -> Connection:
    """Opens the database in a directory, which is created if it is missing.

    Each statement commits by itself unless a transaction is open. Without `autocommit`, the first change opens one.
    `catalog` is the PostgreSQL URL of a shared database, and `storage` where a new one keeps its files, as
    `s3://bucket/prefix`. Both are remembered.
    """
    path = os.fspath(path)
    if path in ("", ":memory:"):
        raise errors.NotSupportedError("a database is always a directory; give one, such as tempfile.mkdtemp()")
    connection = Connection(path, _native.Connection(path, catalog, storage))
    if not autocommit:
        connection.autocommit = False
    return connection


class Connection:
    """A session on a database. Threads may share it, and then take turns and share its transaction.

    Names of tables and streams are written as in SQL: `orders`, `sales.orders` or `"Any Name"`. As a context manager
    it commits, or rolls back after an exception, and then closes.
    """

    Warning = errors.Warning
    Error = errors.Error
    InterfaceError = errors.InterfaceError
    DatabaseError = errors.DatabaseError
    DataError = errors.DataError
    IntegrityError = errors.IntegrityError
    InternalError = errors.InternalError
    NotSupportedError = errors.NotSupportedError
    OperationalError = errors.OperationalError
    ProgrammingError = errors.ProgrammingError

    def __init__(self, path: str, session: _native.Connection) -> None:
        self._path = path
        self._session = session
        self._services: list[Service] = []
        self._is_closed = False
        self._is_in_block = False

    def new_session(self) -> Connection:
        """Another connection, with its own transaction and settings, that shares this one's caches and threads."""
        return Connection(self._path, self._session.new_session())

    def sql(self, sql: str, parameters: _values.Parameters | None = None) -> Result:
        """Runs one statement, and gives its rows for Arrow, pandas or Polars. Parameters are as for `execute`."""
        try:
            return Result(self._session.execute(sql, _values.parameters(parameters)))
        finally:
            # A definition commits the block's transaction, and the rest of the block must not then commit piecemeal.
            if self._is_in_block and not self.in_transaction:
                self._session.execute("BEGIN", [])

    def cursor(self) -> Cursor:
        """A new cursor."""
        self._check_open()
        return Cursor(self)

    def execute(self, sql: str, parameters: _values.Parameters | None = None) -> Cursor:
        """Runs one statement on a new cursor, with a sequence of values for `?` marks or a dict for `:name` marks."""
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, rows: Iterable[_values.Parameters]) -> Cursor:
        """Runs a change for each row of parameters, as one statement on a new cursor."""
        return self.cursor().executemany(sql, rows)

    def executescript(self, script: str) -> Cursor:
        """Runs statements in turn on a new cursor, until one fails."""
        return self.cursor().executescript(script)

    @property
    def autocommit(self) -> bool:
        """Whether a change outside a transaction commits by itself. Setting it commits any open transaction."""
        return bool(self.sql("SHOW PARAMETERS LIKE 'AUTOCOMMIT'").fetchall()[0][1] == "true")

    @autocommit.setter
    def autocommit(self, is_on: bool) -> None:
        self.sql("ALTER SESSION SET AUTOCOMMIT = ?", [bool(is_on)])

    @property
    def in_transaction(self) -> bool:
        """Whether a transaction awaits `commit` or `rollback`."""
        return self._session.in_transaction()

    def commit(self) -> None:
        """Commits the open transaction, if there is one."""
        if self.in_transaction:
            self.sql("COMMIT")

    def rollback(self) -> None:
        """Undoes the open transaction, if there is one."""
        if self.in_transaction:
            self.sql("ROLLBACK")

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        """Commits the block's statements and its writes to tables together, or after an exception undoes them.

        As in Snowflake, `CREATE`, `ALTER` and `DROP` commit what came before them.
        """
        if self.in_transaction:
            raise errors.ProgrammingError("a transaction is open already, and they do not nest; end that one first")
        ending = self.rollback
        try:
            self._is_in_block = True
            self.sql("BEGIN")
            yield self
            ending = self.commit
        finally:
            self._is_in_block = False
            ending()

    def register(self, name: str, data: object) -> None:
        """Lets this connection's statements read `data` by a name, which hides any table of that name.

        It takes a pandas or Polars frame; an Arrow table, batch, reader or dataset; a `Result`, or anything else with
        `__arrow_c_stream__`; a dict of columns; or a list of dicts. A stream can be read once.
        """
        self._session.register(name, rows(data))

    def unregister(self, name: str) -> None:
        """Undoes `register`."""
        self._session.unregister(name)

    def table(self, name: str) -> Table:
        """The table with this name."""
        return Table(self, name, self._session.table(name))

    def create_table(self, name: str, data: object, *, replace: bool = False) -> Table:
        """Creates a table with the columns and rows of `data`, which may also be a bare `pyarrow.Schema`."""
        if self.in_transaction:
            raise errors.ProgrammingError("creating a table cannot be part of a transaction; commit or roll back first")
        source = f"data_{uuid4().hex}"
        self.register(source, data)
        try:
            create = "CREATE OR REPLACE" if replace else "CREATE"
            self.sql(f"{create} TABLE IDENTIFIER(?) AS SELECT * FROM IDENTIFIER(?)", [name, source])
        finally:
            self.unregister(source)
        return self.table(name)

    def stream(self, name: str) -> Stream:
        """The stream with this name."""
        return Stream(self, name, self._session.stream(name))

    def start_service(self, *, poll_interval: float = 1.0) -> Service:
        """Runs tasks, pipes, refreshes, reclustering and vacuums on background threads, as `firndb DB serve` does.

        When idle, it looks for work every `poll_interval` seconds. It stops when told, or with this connection.
        """
        service = Service(self._session.start_service(timedelta(seconds=poll_interval)))
        self._services.append(service)
        return service

    def interrupt(self) -> None:
        """From any thread, makes the running statement fail with `CancelledError`."""
        self._session.interrupt()

    @property
    def closed(self) -> bool:
        """Whether `close` has been called."""
        return self._is_closed

    def close(self) -> None:
        """Rolls back any open transaction, drops temporary tables and stops this connection's services."""
        while self._services:
            self._services.pop().stop()
        self._session.close()
        self._is_closed = True

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        try:
            if kind is None and not self._is_closed:
                self.commit()
        finally:
            self.close()

    def __repr__(self) -> str:
        return f"<firndb.Connection {self._path!r}{', closed' if self._is_closed else ''}>"

    def _check_open(self) -> None:
        if self._is_closed:
            raise errors.InterfaceError("the connection is closed; connect again")


class Service:
    """The background service of a database. As a context manager it stops at the end of the block."""

    def __init__(self, service: _native.Service) -> None:
        self._service = service
        atexit.register(self.stop)

    @property
    def is_running(self) -> bool:
        """Whether its threads are at work, or waiting for some."""
        return self._service.is_running()

    def catch_up(self) -> None:
        """Wakes the service, and returns once all that is due has been done."""
        self._service.catch_up()

    def stop(self) -> None:
        """Cuts short what is running, which then changes nothing, and waits for the threads to end."""
        atexit.unregister(self.stop)
        self._service.stop()

    def __enter__(self) -> Service:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __repr__(self) -> str:
        return f"<firndb.Service, {'running' if self.is_running else 'stopped'}>"
