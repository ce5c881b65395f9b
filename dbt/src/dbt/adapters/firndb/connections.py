"""A profile's settings, and the sessions that dbt's threads open with them."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

from dbt.adapters.contracts.connection import AdapterResponse, Connection, ConnectionState, Credentials
from dbt.adapters.exceptions.connection import FailedToConnectError
from dbt.adapters.sql.connections import SQLConnectionManager
from dbt_common.exceptions import DbtDatabaseError

import firndb


@dataclass
class FirndbCredentials(Credentials):
    database: str = "main"
    schema: str = "public"
    path: str = ""

    @property
    def type(self) -> str:
        return "firndb"

    @property
    def unique_field(self) -> str:
        return self.path

    def _connection_keys(self) -> tuple[str, ...]:
        return ("path", "database", "schema")


class ScriptCursor:
    """A cursor that takes several statements at once, as dbt's macros and users' hooks send them."""

    def __init__(self, cursor: firndb.Cursor) -> None:
        self._cursor = cursor

    def execute(self, sql: str, bindings: Any = None) -> None:
        if bindings:
            self._cursor.execute(sql, bindings)
        else:
            self._cursor.executescript(sql)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cursor, name)


class Handle:
    """What dbt holds for each of its connections."""

    def __init__(self, session: firndb.Connection) -> None:
        self.session = session
        self.rollback = session.rollback
        self.close = session.close

    def cursor(self) -> ScriptCursor:
        return ScriptCursor(self.session.cursor())


class FirndbConnectionManager(SQLConnectionManager):
    TYPE = "firndb"

    # One for each directory, so that the threads share one cache and one memory limit.
    _databases: ClassVar[dict[str, firndb.Connection]] = {}
    _opening = threading.Lock()

    @classmethod
    def open(cls, connection: Connection) -> Connection:
        if connection.state == ConnectionState.OPEN:
            return connection
        try:
            connection.handle = Handle(cls._new_session(connection.credentials))
        except firndb.Error as error:
            connection.handle, connection.state = None, ConnectionState.FAIL
            raise FailedToConnectError(str(error)) from error
        connection.state = ConnectionState.OPEN
        return connection

    @classmethod
    def _new_session(cls, credentials: Any) -> firndb.Connection:
        if not credentials.path:
            raise firndb.ProgrammingError("the profile has no `path`; set it to the database's directory")
        path = os.path.abspath(os.path.expanduser(credentials.path))
        with cls._opening:
            if path not in cls._databases:
                cls._databases[path] = firndb.connect(path)
            session = cls._databases[path].new_session()
        # dbt creates them later if they are missing, and writes its own names in full.
        for place in (credentials.database, f"{credentials.database}.{credentials.schema}"):
            try:
                session.execute(f"USE {'SCHEMA' if '.' in place else 'DATABASE'} IDENTIFIER(?)", [place])
            except firndb.ProgrammingError:
                break
        return session

    def cleanup_all(self) -> None:
        super().cleanup_all()
        with self._opening:
            while self._databases:
                self._databases.popitem()[1].close()

    def cancel(self, connection: Connection) -> None:
        connection.handle.session.interrupt()

    @contextmanager
    def exception_handler(self, sql: str) -> Iterator[None]:
        try:
            yield
        except firndb.Error as error:
            self.get_thread_connection().handle.rollback()
            raise DbtDatabaseError(str(error)) from error

    def execute(
        self, sql: str, auto_begin: bool = False, fetch: bool = False, limit: int | None = None
    ) -> tuple[AdapterResponse, Any]:
        # Rows are produced as they are fetched, so fetching can fail too.
        with self.exception_handler(sql):
            return super().execute(sql, auto_begin, fetch, limit)

    @classmethod
    def get_response(cls, cursor: Any) -> AdapterResponse:
        rows = cursor.rowcount if cursor.rowcount >= 0 else None
        message = "SUCCESS" if rows is None else f"SUCCESS {rows}"
        return AdapterResponse(_message=message, code="SUCCESS", rows_affected=rows, query_id=cursor.query_id)

    @classmethod
    def data_type_code_to_name(cls, type_code: int | str) -> str:
        return str(type_code)

    # Every CREATE would commit dbt's transaction, so the macros open their own where they need one.
    def begin(self) -> None:
        pass

    def commit(self) -> None:
        pass

    def clear_transaction(self) -> None:
        pass
