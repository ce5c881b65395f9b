"""Arrow, pandas, Polars and DuckDB data, in and out."""

from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import duckdb
import firndb
import pandas
import polars
import pyarrow as pa
import pyarrow.dataset
import pytest

COLUMNS = {"id": [1, 2, 3], "name": ["a", None, "c"], "day": [date(2026, 1, 1), date(2026, 1, 2), None]}
ROWS = list(zip(*COLUMNS.values(), strict=True))
LONG_QUERY = "SELECT SEQ8() AS n FROM TABLE(GENERATOR(ROWCOUNT => 200000))"

SOURCES = {
    "table": pa.table,
    "slice": lambda columns: pa.concat_tables([pa.table(columns)] * 3).combine_chunks().slice(3, 3),
    "batch": pa.record_batch,
    "reader": lambda columns: pa.table(columns).to_reader(max_chunksize=2),
    "dataset": lambda columns: pyarrow.dataset.dataset(pa.table(columns)),
    "pandas": lambda columns: pandas.DataFrame(columns, index=[7, 5, 9]),
    "pandas index": lambda columns: pandas.DataFrame(columns).astype({"name": "category"}).set_index("id"),
    "polars": polars.DataFrame,
    "polars lazy": lambda columns: polars.LazyFrame(columns).cast({"name": polars.Categorical, "id": polars.UInt8}),
    "duckdb": lambda columns: duckdb.from_arrow(pa.table(columns)),
    "columns": dict,
    "rows": lambda columns: pa.table(columns).to_pylist(),
}


@pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)
def test_every_kind_of_data_gives_the_same_rows(con, source):
    con.register("data", source(COLUMNS))
    assert con.sql("SELECT * FROM data").fetchall() == ROWS
    table = con.create_table("t", source(COLUMNS))
    table.append(source(COLUMNS))
    assert (table.schema.names, table.scan().fetchall()) == (list(COLUMNS), ROWS * 2)


def test_nested_and_empty_columns_of_polars_are_read(con):
    con.register("data", polars.DataFrame({"tags": [["a"], []], "at": [{"x": 1}, None], "nothing": [None, None]}))
    assert con.sql("SELECT * FROM data").fetchall() == [('["a"]', '{"x":1}', None), ("[]", None, None)]


def test_data_crosses_both_ways_without_a_copy(con):
    numbers = pa.array(range(1000))
    con.register("data", pa.table({"n": numbers}))
    [returned] = con.sql("SELECT n FROM data").to_arrow()["n"].chunks
    assert returned.buffers()[1].address == numbers.buffers()[1].address


def test_one_long_batch_is_read_whole_and_in_order(con):
    data = pa.table({"n": range(300_000), "text": pa.array(map(str, range(300_000)), pa.large_string())})
    con.register("data", data)
    assert con.sql("SELECT * FROM data").to_arrow() == data.cast(pa.schema({"n": pa.int64(), "text": pa.string()}))
    assert con.sql("SELECT COUNT(*) FROM data").fetchone() == (300_000,)


def test_a_name_means_what_was_registered_last_and_only_here(con):
    con.create_table("t", {"n": [0]})
    con.execute("CREATE VIEW v AS SELECT * FROM t")
    for n in (1, 2):
        con.register("t", {"n": [n]})
        assert con.sql("SELECT * FROM t").fetchall() == [(n,)]
    assert con.sql("SELECT * FROM v").fetchall() == con.new_session().sql("SELECT * FROM t").fetchall() == [(0,)]
    with pytest.raises(firndb.ProgrammingError, match="T is registered data"):
        con.execute("DELETE FROM t")
    con.execute("MERGE INTO public.t AS old USING t AS new ON FALSE WHEN NOT MATCHED THEN INSERT VALUES (new.n)")
    con.unregister("T")
    assert con.sql("SELECT * FROM t").fetchall() == [(0,), (2,)]


@pytest.mark.parametrize("kind", ["VIEW v", "MATERIALIZED VIEW v", "DYNAMIC TABLE v TARGET_LAG = DOWNSTREAM"])
def test_a_stored_query_cannot_read_registered_data(con, kind):
    con.register("data", {"n": [1]})
    with pytest.raises(firndb.ProgrammingError, match="DATA does not exist"):
        con.execute(f"CREATE {kind} AS SELECT * FROM data")


def test_a_stream_that_is_read_twice_is_an_error_and_not_empty(con):
    con.register("once", pa.table(COLUMNS).to_reader())
    assert con.sql("SELECT COUNT(*) FROM once").fetchone() == (3,)
    with pytest.raises(firndb.ProgrammingError, match="ONCE: .* read already"):
        con.sql("SELECT COUNT(*) FROM once")
    result = con.sql(LONG_QUERY)
    assert sum(batch.num_rows for batch in result.batches()) == 200000
    with pytest.raises(firndb.ProgrammingError, match="read already"):
        result.to_arrow()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (pa.table({"wait": [timedelta(1)]}), "wait.*duration"),
        (pa.table({"waits": [[timedelta(1)]]}), "waits.*duration"),
        (pa.table({"wide": pa.array([1], pa.decimal256(50, 0))}), "wide.*Decimal256"),
        (pandas.DataFrame({"month": pandas.period_range("2026-01", periods=1, freq="M")}), "month.*period"),
        (pandas.DataFrame({"z": [1j]}), "z.*complex"),
        (pandas.DataFrame({"mixed": [1, "a"]}), "mixed.*int, str"),
        (polars.DataFrame({"thing": [object()]}), "thing.*Object"),
        (polars.DataFrame({"huge": polars.Series([1], dtype=polars.Int128)}), "huge.*Int128"),
        ({"thing": [object()]}, "thing.*object"),
        ({"when": [date(2026, 1, 1), datetime(2026, 1, 1, 12)]}, "when.*date, datetime"),
        ([{"noon": time(12, tzinfo=timezone.utc)}], "noon.*time with a zone"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_data_without_a_column_type_names_the_column_and_the_type(con, data, message):
    with pytest.raises(firndb.NotSupportedError, match=message):
        con.create_table("t", data)
    assert con.sql("SHOW TABLES").fetchall() == []


@pytest.mark.parametrize("data", [5, "a.csv", [(1, 2)], {"a": 1}, {"a": [1], "b": []}, pandas.Series([1])], ids=repr)
def test_what_is_no_table_is_refused(con, data):
    with pytest.raises((firndb.ProgrammingError, firndb.DataError), match="; (give|put)"):
        con.register("data", data)


def test_frames_get_types_that_they_know_and_lose_no_digits(con):
    result = con.sql("""
        SELECT column1 AS id, SUM(column1) OVER () AS total, 1.50 AS price, PARSE_JSON('{"a": 1}') AS doc,
            '2026-03-01 12:00:00 +02:00'::TIMESTAMP_TZ AS at
        FROM VALUES (9007199254740993), (NULL) ORDER BY 1""")
    first = [2**53 + 1, 2**53 + 1, Decimal("1.50"), '{"a":1}', datetime(2026, 3, 1, 10, tzinfo=timezone.utc)]
    frame = result.to_pandas()
    assert (list(frame.iloc[0]), frame["TOTAL"].dtype, frame["ID"].isna().sum()) == (first, "int64", 1)
    assert list(result.to_polars().row(0)) == first
    assert con.create_table("copy", result.to_arrow()).scan().fetchall() == result.fetchall()
    nothing = con.sql("SELECT * FROM copy WHERE FALSE")
    assert nothing.to_pandas().shape == nothing.to_polars().shape == (0, 5)


def test_duckdb_and_polars_read_a_result_directly(con):
    result = con.sql(LONG_QUERY)  # noqa: F841 - DuckDB finds it by name.
    assert duckdb.sql("SELECT SUM(n) FROM result").fetchall() == [(sum(range(200000)),)]
    # The query needs the GIL for its source, while Polars is reading.
    pieces = (pa.record_batch({"n": range(start, start + 10000)}) for start in range(0, 200000, 10000))
    con.register("pieces", pa.RecordBatchReader.from_batches(pa.schema({"n": pa.int64()}), pieces))
    assert polars.DataFrame(con.sql("SELECT * FROM pieces"))["n"].to_list() == list(range(200000))


def test_a_late_error_reaches_whoever_reads_the_stream(con):
    failing = f"SELECT IFF(n < 199999, '1', 'a\\x00b')::INT AS n FROM ({LONG_QUERY})"
    with pytest.raises(firndb.DataError, match="not recognized"):
        con.sql(failing).batches().read_all()
    with pytest.raises(pa.ArrowException, match="not recognized"):
        pa.table(con.sql(failing))


def test_a_result_shows_its_first_rows_as_text_and_keeps_them(con):
    result = con.sql("SELECT 10 AS n, '<b>\\n' AS \"<i>\", NULL::DATE AS day")
    assert repr(result).splitlines() == [
        "  N  <i>      DAY",
        "INT  VARCHAR  DATE",
        "---  -------  ----",
        " 10  <b>\\n    NULL",
        "(1 row)",
    ]
    assert "<th>&lt;i&gt;</th>" in result._repr_html_() and "<b>" not in result._repr_html_()
    long = con.sql(LONG_QUERY)
    assert repr(long).endswith("19\n(the first 20 rows)")
    assert long.to_arrow().num_rows == len(long.to_pandas()) == 200000
