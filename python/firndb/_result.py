"""The rows of a statement or a scan, in whichever form the caller wants."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any

from . import _native
from ._display import ROWS_SHOWN, Preview

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow

Row = tuple[Any, ...]

_ROWS_CONVERTED_AT_ONCE = 2048


@dataclass(frozen=True)
class Stats:
    """What was read and written to produce a result."""

    partitions_total: int
    partitions_scanned: int
    partitions_written: int
    bytes_scanned: int
    result_cached: bool


class Result:
    """Rows that are produced as they are read.

    `to_arrow`, `to_pandas`, `to_polars` and `fetchall` keep the rows, so the result can be read again. Iterating,
    `batches` and other libraries stream them in bounded memory, and so can read a long result only once.
    """

    def __init__(self, rows: _native.Rows) -> None:
        self._rows = rows

    @property
    def schema(self) -> pyarrow.Schema:
        """The Arrow schema of every batch."""
        from . import _arrow_out

        return _arrow_out.schema(self._rows)

    @property
    def columns(self) -> list[str]:
        """The names of the columns."""
        return list(self.schema.names)

    @property
    def query_id(self) -> str | None:
        """The statement's id, for `AT(STATEMENT => …)`. A scan has none."""
        return self._rows.query_id

    @property
    def stats(self) -> Stats:
        """The work so far, which is final once the rows have been read."""
        figures = self._rows.stats()
        is_cached = bool(figures.pop("result_cached"))
        return Stats(**figures, result_cached=is_cached)

    def to_arrow(self) -> pyarrow.Table:
        """Every row, in the engine's own types and without a copy."""
        import pyarrow

        self._rows.keep()
        return pyarrow.table(self)

    def to_pandas(self) -> pandas.DataFrame:
        """Every row. A VARIANT is its JSON text, and an integer column with NULLs is pandas' `Int64`."""
        from . import _arrow_out

        return _arrow_out.to_pandas(_arrow_out.for_frames(self.to_arrow(), self._rows.time_zone))

    def to_polars(self) -> polars.DataFrame:
        """Every row. A VARIANT is its JSON text."""
        import polars

        from . import _arrow_out

        return polars.DataFrame(_arrow_out.for_frames(self.to_arrow(), self._rows.time_zone))

    def batches(self) -> pyarrow.RecordBatchReader:
        """A stream of the rows, a batch at a time."""
        from . import _arrow_out

        return _arrow_out.reader(self._rows)

    def fetchall(self) -> list[Row]:
        """Every row, as a tuple of Python's values."""
        self._rows.keep()
        return list(self)

    def fetchone(self) -> Row | None:
        """The first row, if there is one. To step through the rows, iterate, or use a cursor."""
        self._rows.keep(1)
        return next(iter(self), None)

    def __iter__(self) -> Iterator[Row]:
        from . import _arrow_out

        for batch in _arrow_out.batches(self._rows):
            for start in range(0, batch.num_rows, _ROWS_CONVERTED_AT_ONCE):
                yield from _arrow_out.tuples(batch.slice(start, _ROWS_CONVERTED_AT_ONCE), self._rows.time_zone)

    def __arrow_c_schema__(self) -> object:
        return self._rows.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """The rows always come in their own schema, which the protocol allows."""
        return self._rows.stream()

    def _preview(self) -> Preview:
        from . import _arrow_out

        self._rows.keep(ROWS_SHOWN + 1)
        types = [_arrow_out.sql_type(field.type) for field in self.schema]
        return Preview(self.columns, types, list(islice(self, ROWS_SHOWN + 1)))

    def __repr__(self) -> str:
        return self._preview().text()

    def _repr_html_(self) -> str:
        return self._preview().html()
