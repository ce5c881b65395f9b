"""Python's values, in the few forms that the native module takes as parameters and in filters.

Those are None, bool, int, float, str, bytes, and tuples whose first item says what the rest are.
"""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from .errors import DataError, NotSupportedError, ProgrammingError

Parameters = Sequence[Any] | Mapping[str, Any]

MAX_DIGITS = 38
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_MICROSECOND = timedelta(microseconds=1)


def parameters(given: Parameters | None) -> list[object] | dict[str, object]:
    if given is None:
        return []
    if isinstance(given, Mapping):
        return {str(name): _parameter(value, f"parameter :{name}") for name, value in given.items()}
    if isinstance(given, str | bytes | bytearray) or not hasattr(given, "__getitem__"):
        raise ProgrammingError(f"parameters cannot be a {type_name(given)}; give a tuple, a list or a dict of them")
    return [_parameter(value, f"parameter {position}") for position, value in enumerate(given, 1)]


def _parameter(value: object, label: str) -> object:
    if isinstance(value, dict | list | tuple):
        from ._arrow_in import column

        return "arrow", column([value], label)
    if isinstance(value, datetime) and not _is_missing(value) and (offset := value.utcoffset()) is not None:
        from ._arrow_in import zoned_time

        return "arrow", zoned_time(_nanoseconds(value), offset)
    return constant(value, label)


def constant(value: Any, label: str) -> object:
    """`label` names the column or parameter that the value is for. A time with a zone becomes UTC."""
    if value is None or isinstance(value, bool | float | bytes):
        return value
    if isinstance(value, str):
        if not value.isascii():
            _check_encodable(value, label)
        return value
    if isinstance(value, int):
        return value if abs(value) < 10**MAX_DIGITS else _number(Decimal(value), label)
    if isinstance(value, Decimal):
        return _number(value, label)
    if _is_missing(value):
        return None
    if isinstance(value, datetime):
        return "timestamp", _nanoseconds(value)
    if isinstance(value, date):
        return "date", (value - EPOCH.date()).days
    if isinstance(value, time) and value.tzinfo is None:
        return "time", _nanoseconds(datetime.combine(EPOCH.date(), value))
    if isinstance(value, bytearray | memoryview):
        return bytes(value)
    if isinstance(value, UUID):
        return str(value)
    if isinstance(value, Enum):
        return constant(value.value, label)
    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, numpy.datetime64):
        # Python has no type for nanoseconds, so `item` gives a plain count of them.
        is_fine = numpy.datetime_data(value.dtype)[0] in ("ns", "ps", "fs", "as") and not numpy.isnat(value)
        return ("timestamp", value.astype("datetime64[ns]").item()) if is_fine else constant(value.item(), label)
    if numpy and isinstance(value, numpy.generic) and value.dtype.kind in "biuf" and value.itemsize <= 8:
        return constant(value.item(), label)
    kind = "time with a zone" if isinstance(value, time) else type_name(value)
    raise NotSupportedError(f"{label} is a {kind}, which no column type holds; convert it to a number, string or date")


def type_name(value: object) -> str:
    kind = type(value)
    return kind.__qualname__ if kind.__module__ == "builtins" else f"{kind.__module__}.{kind.__qualname__}"


def _is_missing(value: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and (value is pandas.NA or value is pandas.NaT)


def _check_encodable(text: str, label: str) -> None:
    try:
        text.encode()
    except UnicodeEncodeError as cause:
        raise DataError(f"{label} is not valid Unicode ({cause.reason}); pass it as bytes") from None


def _number(value: Decimal, label: str) -> object:
    sign, digits, exponent = value.as_tuple()
    if not isinstance(exponent, int):
        return float("nan") if value.is_nan() else float(value)
    if len(digits) + max(exponent, 0) > MAX_DIGITS or -exponent >= MAX_DIGITS:
        raise DataError(f"{label} has more than {MAX_DIGITS} digits, which no NUMBER holds; round it or use a float")
    return "number", int(Decimal((sign, digits, max(exponent, 0)))), max(-exponent, 0)


def _nanoseconds(moment: datetime) -> int:
    # Taken field by field, since pandas has a subclass with nanoseconds and a narrower range.
    wall_clock = datetime(*moment.timetuple()[:6], moment.microsecond, timezone.utc)
    microseconds = (wall_clock - EPOCH - (moment.utcoffset() or timedelta())) // _MICROSECOND
    return microseconds * 1000 + int(getattr(moment, "nanosecond", 0))
