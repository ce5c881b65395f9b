"""Turns the engine's Arrow data into Python's values, and into what pandas and Polars have types for."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta, timezone
from typing import Any

import pyarrow as pa

from . import _native
from .errors import DataError

Row = tuple[Any, ...]
ColumnDescription = tuple[str, str, None, None, int | None, int | None, bool]

_SCALAR_NAMES = {"bool": "BOOLEAN", "int64": "INT", "double": "FLOAT", "binary": "BINARY", "date32[day]": "DATE"}


def schema(rows: _native.Rows) -> pa.Schema:
    return pa.schema(rows)


def batches(rows: _native.Rows) -> Iterator[pa.RecordBatch]:
    return map(pa.record_batch, iter(rows.reader().next_batch, None))


def reader(rows: _native.Rows) -> pa.RecordBatchReader:
    # Through Python, so that errors keep their classes.
    return pa.RecordBatchReader.from_batches(schema(rows), batches(rows))


def sql_type(data_type: pa.DataType) -> str:
    if pa.types.is_struct(data_type):
        variant_kind = (data_type.field(1).metadata or {}).get(b"firndb.variant")
        return str(variant_kind.decode()) if variant_kind else "TIMESTAMP_TZ"
    if pa.types.is_timestamp(data_type):
        return "TIMESTAMP_LTZ" if data_type.tz else "TIMESTAMP_NTZ"
    if pa.types.is_decimal(data_type):
        return "NUMBER"
    return "TIME" if pa.types.is_time(data_type) else _SCALAR_NAMES.get(str(data_type), "VARCHAR")


def describe(field: pa.Field) -> ColumnDescription:
    precision, scale = (field.type.precision, field.type.scale) if pa.types.is_decimal(field.type) else (None, None)
    return field.name, sql_type(field.type), None, None, precision, scale, True


def tuples(batch: pa.RecordBatch, time_zone: str) -> list[Row]:
    columns = []
    for name, array in zip(batch.schema.names, batch.columns, strict=True):
        try:
            columns.append(_values(array, time_zone))
        except (OverflowError, ValueError) as cause:
            raise DataError(f"column {name!r} has a value that Python cannot hold ({cause}); use to_arrow()") from None
    return list(zip(*columns, strict=True)) if columns else [()] * batch.num_rows


def _values(array: pa.Array, time_zone: str) -> list[Any]:
    if sql_type(array.type) == "TIMESTAMP_TZ":
        instants, offsets = (_values(part, "UTC") for part in array.flatten())
        pairs = zip(instants, offsets, strict=True)
        return [instant and instant.astimezone(timezone(timedelta(minutes=offset))) for instant, offset in pairs]
    array = _plain(array, time_zone)
    if pa.types.is_decimal(array.type) and array.type.scale == 0:
        return [None if value is None else int(value) for value in array.to_pylist()]
    if getattr(array.type, "unit", None) == "ns":
        coarser = pa.time64("us") if pa.types.is_time(array.type) else pa.timestamp("us", array.type.tz)
        array = pa.array([ticks and ticks // 1000 for ticks in array.view(pa.int64()).to_pylist()], coarser)
    return list(array.to_pylist())


def _plain(array: pa.Array, time_zone: str) -> pa.Array:
    """Without the structs that only firndb knows the meaning of."""
    match sql_type(array.type):
        case "VARIANT" | "OBJECT" | "ARRAY":
            return pa.array(_native.json_texts(array))
        case "TIMESTAMP_TZ":
            return _plain(array.flatten()[0], time_zone)
        case "TIMESTAMP_LTZ":
            return array.view(pa.timestamp(array.type.unit, time_zone))
        case _:
            return array


def _frame_column(column: pa.ChunkedArray, time_zone: str) -> pa.ChunkedArray:
    column = pa.chunked_array([_plain(chunk, time_zone) for chunk in column.chunks or [pa.nulls(0, column.type)]])
    if pa.types.is_decimal(column.type) and column.type.scale == 0:
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
    return column


def for_frames(table: pa.Table, time_zone: str) -> pa.Table:
    return pa.Table.from_arrays([_frame_column(column, time_zone) for column in table.columns], table.column_names)


def to_pandas(table: pa.Table) -> Any:
    import pandas

    # NumPy's integers have no NULL, and floats would round them.
    nullable: Callable[[pa.DataType], Any] = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}.get
    series = [column.to_pandas(types_mapper=nullable if column.null_count else None) for column in table.columns]
    return pandas.DataFrame(dict(enumerate(series)), copy=False).set_axis(table.column_names, axis="columns")
