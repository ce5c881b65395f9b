"""Snowflake's table engine, embedded: micro-partitions, pruning, time travel, zero-copy clones and streams.

`connect` opens a database directory and gives a DB-API 2.0 connection, which also reads and writes Arrow, pandas and
Polars data, and has tables and streams that need no SQL.

A later release keeps the names in `__all__`, and their members that do not begin with one underscore. It may add
others, and optional arguments. Constructors are not part of that promise: objects come from `connect`, `col`,
`harness.Workload`'s class methods and each other. Nor is the wording of messages.
"""

from . import harness
from ._connection import Connection, Service, connect
from ._cursor import Cursor
from ._dbapi import (
    BINARY,
    DATETIME,
    NUMBER,
    ROWID,
    STRING,
    Binary,
    Date,
    DateFromTicks,
    Time,
    TimeFromTicks,
    Timestamp,
    TimestampFromTicks,
    apilevel,
    paramstyle,
    threadsafety,
)
from ._filter import Column, Filter, col
from ._native import VERSION
from ._result import Result, Stats
from ._table import Change, Outcome, Stream, Table
from .errors import (
    CancelledError,
    ConflictError,
    DatabaseError,
    DataError,
    Error,
    IntegrityError,
    InterfaceError,
    InternalError,
    NotSupportedError,
    OperationalError,
    ProgrammingError,
    Warning,
)

__version__ = VERSION

__all__ = [
    "BINARY",
    "DATETIME",
    "NUMBER",
    "ROWID",
    "STRING",
    "Binary",
    "CancelledError",
    "Change",
    "Column",
    "ConflictError",
    "Connection",
    "Cursor",
    "DataError",
    "DatabaseError",
    "Date",
    "DateFromTicks",
    "Error",
    "Filter",
    "IntegrityError",
    "InterfaceError",
    "InternalError",
    "NotSupportedError",
    "OperationalError",
    "Outcome",
    "ProgrammingError",
    "Result",
    "Service",
    "Stats",
    "Stream",
    "Table",
    "Time",
    "TimeFromTicks",
    "Timestamp",
    "TimestampFromTicks",
    "Warning",
    "apilevel",
    "col",
    "connect",
    "harness",
    "paramstyle",
    "threadsafety",
]
