"""The constants, constructors and type objects that DB-API 2.0 asks of a module."""

import datetime

apilevel = "2.0"
threadsafety = 2
paramstyle = "qmark"

Date = datetime.date
Time = datetime.time
Timestamp = datetime.datetime
Binary = bytes
DateFromTicks = datetime.date.fromtimestamp
TimestampFromTicks = datetime.datetime.fromtimestamp


def TimeFromTicks(ticks: float) -> datetime.time:
    """The local time of day, so many seconds after 1970."""
    return TimestampFromTicks(ticks).time()


class TypeGroup:
    """Equals the type codes, in `Cursor.description`, of some related types."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def __eq__(self, other: object) -> bool:
        return other is self or (isinstance(other, str) and other in self._names)

    def __hash__(self) -> int:
        return hash(self._names)

    def __repr__(self) -> str:
        return f"TypeGroup{self._names}"


STRING = TypeGroup("VARCHAR", "VARIANT", "OBJECT", "ARRAY")
BINARY = TypeGroup("BINARY")
NUMBER = TypeGroup("INT", "NUMBER", "FLOAT", "BOOLEAN")
DATETIME = TypeGroup("DATE", "TIME", "TIMESTAMP_NTZ", "TIMESTAMP_LTZ", "TIMESTAMP_TZ")
ROWID = TypeGroup()
