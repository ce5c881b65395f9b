"""Brings the data of Python's libraries to Arrow, and refuses what has no column type.

Like `_arrow_out`, it is imported on first use, so that the program starts without loading pyarrow.
"""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime, timedelta
from itertools import chain, compress
from typing import Any

import pyarrow as pa

from . import _native
from ._result import Result
from ._values import type_name
from .errors import DataError, NotSupportedError, ProgrammingError

# Any other extension, such as pandas' periods, would be stored as numbers or bytes that mean nothing by themselves.
_PLAIN_EXTENSIONS = {"arrow.json", "arrow.uuid", "arrow.parquet.variant", "arrow.fixed_shape_tensor"}
_NOT_CONVERTIBLE = (pa.ArrowException, TypeError, ValueError, OverflowError)


def rows(data: Any) -> _native.Rows:
    """Data that is in memory can be read any number of times, and a stream once."""
    if isinstance(data, Result):
        return data._rows
    source = _table_or_stream(data)
    for field in source.schema:
        _check_type(field.type, f"column {field.name!r}")
    imported = _native.Rows(source)
    if isinstance(source, pa.Table):
        imported.keep()
    return imported


def _table_or_stream(data: Any) -> Any:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if isinstance(data, pa.Table | pa.RecordBatch):
        return pa.table(data)
    if isinstance(data, pa.Schema):
        return pa.Table.from_batches([], data)
    if pandas and isinstance(data, pandas.DataFrame):
        levels = [(name, data.index.get_level_values(at)) for at, name in enumerate(data.index.names)]
        index = [(name, level) for name, level in levels if name is not None and name not in data.columns]
        return _table(chain(index, data.items()))
    if polars and isinstance(data, polars.DataFrame | polars.LazyFrame):
        frame = data.collect() if isinstance(data, polars.LazyFrame) else data
        return _table((series.name, _from_polars(series, polars)) for series in frame)
    if hasattr(data, "scanner"):
        return data.scanner().to_reader()
    if hasattr(data, "__arrow_c_stream__"):
        try:
            return pa.RecordBatchReader.from_stream(data)
        except pa.ArrowInvalid:
            raise ProgrammingError(f"a {type_name(data)} has no named columns; put it in a table or a dict") from None
    if isinstance(data, Mapping):
        return _table(data.items())
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(chain.from_iterable(data))
        return _table((name, [row.get(name) for row in data]) for name in names)
    raise ProgrammingError(
        f"rows cannot be read from a {type_name(data)}; give Arrow, pandas or Polars data, a dict of columns or a "
        "list of dicts"
    )


def _from_polars(series: Any, polars: Any) -> Any:
    try:
        # Objects would cross as their addresses.
        if series.dtype != polars.Object:
            return pa.chunked_array(series)
    except pa.ArrowException:
        pass
    raise _no_column_type(f"column {series.name!r}", series.dtype)


def _table(columns: Iterable[tuple[object, Any]]) -> pa.Table:
    named = [(str(name), column(values, f"column {name!r}")) for name, values in columns]
    for name, array in named[1:]:
        if len(array) != len(named[0][1]):
            first = f"{named[0][0]!r} has {len(named[0][1])}"
            raise DataError(f"column {name!r} has {len(array)} values but {first}; give each a value for every row")
    return pa.Table.from_arrays([array for _, array in named], [name for name, _ in named])


def column(values: Any, label: str) -> Any:
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ProgrammingError(f"{label} is one {type_name(values)}; give a list of its values")
    values = list(values) if isinstance(values, Iterator) else values
    holds_objects = getattr(values, "dtype", object) == object
    try:
        array = pa.array(values)
    except _NOT_CONVERTIBLE as cause:
        kinds = ", ".join(dict.fromkeys(type_name(value) for value in values if value is not None))
        kinds = kinds if holds_objects else str(values.dtype)
        raise NotSupportedError(f"{label} holds {kinds}, which no column type holds ({cause}); convert it") from None
    if holds_objects and pa.types.is_temporal(array.type):
        _check_times(compress(values, array.is_valid().to_pylist()), label)
    _check_type(array.type, label)
    return array


def _check_times(values: Iterable[object], label: str) -> None:
    """pyarrow goes by the first value, and would silently drop the time of day or the zone of others."""

    def kind(value: object) -> str:
        name = "datetime" if isinstance(value, datetime) else type(value).__name__
        return f"{name} with a zone" if getattr(value, "tzinfo", None) else name

    kinds = dict.fromkeys(map(kind, values))
    if len(kinds) > 1 or "time with a zone" in kinds:
        raise NotSupportedError(f"{label} holds {', '.join(kinds)}, which no column type holds; convert it")


def _check_type(data_type: pa.DataType, label: str) -> None:
    is_foreign = isinstance(data_type, pa.BaseExtensionType) and data_type.extension_name not in _PLAIN_EXTENSIONS
    if is_foreign or pa.types.is_duration(data_type) or pa.types.is_interval(data_type):
        raise _no_column_type(label, data_type)
    for position in range(data_type.num_fields):
        _check_type(data_type.field(position).type, label)


def _no_column_type(label: str, data_type: object) -> NotSupportedError:
    return NotSupportedError(f"{label} has the type {data_type}, which no column can have; cast it or leave it out")


def zoned_time(nanoseconds: int, offset: timedelta) -> pa.Array:
    """One TIMESTAMP_TZ."""
    ticks, unit = (nanoseconds, "ns") if nanoseconds % 1000 else (nanoseconds // 1000, "us")
    layout = pa.struct([("instant", pa.timestamp(unit, "+00:00")), ("offset_minutes", pa.int32())])
    return pa.array([(ticks, round(offset.total_seconds() / 60))], layout)
