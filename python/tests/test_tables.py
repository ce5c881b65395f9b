"""Tables, streams, the service and the harness."""

from datetime import date, timedelta
from decimal import Decimal

import firndb
import pyarrow as pa
import pytest
from firndb import col
from firndb.harness import Workload
from pyiceberg.table import StaticTable


@pytest.fixture
def prices(con):
    return con.create_table("prices", {"id": [1, 2, 3], "price": [10, 20, None]})


def rows(table, **options):
    return sorted(table.scan(**options).fetchall())


def test_a_merge_updates_inserts_and_deletes_by_key(prices):
    outcome = prices.merge({"id": [2, 4], "price": [25, 40]}, on="id")
    assert (outcome.inserted, outcome.updated, outcome.deleted) == (1, 1, 0)
    log = {"id": [1, 3, 5, 6], "price": [0, 30, 50, 0], "op": list("DUID")}
    prices.merge(log, on=["id"], delete=col("op") == "D", insert=col("op") != "D")
    prices.merge({"id": [2, 7], "price": [0, 70]}, on="id", update=False)
    assert rows(prices) == [(2, 25), (3, 30), (4, 40), (5, 50), (7, 70)]


@pytest.mark.parametrize(
    ("condition", "sql"),
    [
        ((col("n") > 3) & (col("n") <= 6), "n > 3 AND n <= 6"),
        ((col("n") < 2) | ~(col("n") != 9), "n < 2 OR n = 9"),
        (~col("text").is_in(["x1", "x2"]), "text NOT IN ('x1', 'x2')"),
        (col("text").is_null(), "text IS NULL"),
        (col("text").starts_with("x1") | col("text").contains("7"), "text LIKE 'x1%' OR text LIKE '%7%'"),
        (col("day").between(date(2026, 1, 3), "2026-01-05"), "day BETWEEN '2026-01-03' AND '2026-01-05'"),
        (col("share") >= Decimal("2.25"), "share >= 2.25"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_filter_keeps_the_rows_that_sql_does(con, condition, sql):
    con.execute("""
        CREATE TABLE t MAX_PARTITION_ROWS = 4 AS
        SELECT n, NULLIF('x' || n, 'x5') AS text, '2026-01-01'::DATE + n AS day, n / 4 AS share
        FROM (SELECT SEQ4() AS n FROM TABLE(GENERATOR(ROWCOUNT => 20)))""")
    expected = con.sql(f"SELECT n FROM t WHERE {sql} ORDER BY n").fetchall()
    assert 0 < len(expected) < 20
    assert rows(con.table("t"), columns="n", filter=condition) == expected


def test_a_scan_reads_only_the_partitions_that_can_match(prices):
    prices.append({"id": [100]})
    result = prices.scan(["price", "id"], filter=col("id") > 50)
    assert result.fetchall() == [(None, 100)]
    assert (result.stats.partitions_scanned, result.stats.partitions_total) == (1, 2)


def test_a_mistaken_filter_is_refused(prices):
    for mistake in (lambda: 1 < col("id") < 3, lambda: col("id") == None, lambda: prices.scan(filter="id > 1")):
        with pytest.raises(firndb.ProgrammingError):
            mistake()
    with pytest.raises(firndb.NotSupportedError, match="column 'id' is a datetime.timedelta"):
        prices.delete(col("id") > timedelta(1))
    with pytest.raises(firndb.ProgrammingError, match="did you mean"):
        prices.scan(filter=col("prize") > 1)


def test_old_versions_can_be_scanned_cloned_and_compared(prices):
    loaded, before = prices.version, rows(prices)
    prices.update({"price": 11}, col("id") == 1)
    prices.delete(col("price").is_null())
    sandbox = prices.clone("sandbox", version=loaded)
    assert rows(sandbox) == rows(prices, version=loaded) == before
    sandbox.overwrite({"id": [9]})
    assert (rows(sandbox), rows(prices)) == ([(9, None)], [(1, 11), (2, 20)])
    changes = sorted(row[:4] for row in prices.changes(loaded))
    assert changes == [(1, 10, "DELETE", True), (1, 11, "INSERT", True), (3, None, "DELETE", False)]
    assert [change.operation for change in prices.history()[-2:]] == ["UPDATE", "DELETE"]


def test_a_version_is_exported_to_iceberg(prices, tmp_path):
    loaded = prices.version
    prices.delete(col("id") == 2)
    for version, ids in [(loaded, [1, 2, 3]), (None, [1, 3])]:
        exported = StaticTable.from_metadata(str(prices.export_iceberg(tmp_path / "lake", version=version)))
        assert sorted(exported.scan().to_arrow()["id"].to_pylist()) == ids


def test_a_write_that_fails_part_way_changes_nothing(con, prices):
    def pieces(last):
        yield pa.record_batch({"id": range(100_000)})
        yield last()

    version, schema = prices.version, pa.schema({"id": pa.int64()})
    for last, message in [(lambda: 1 / 0, "division by zero"), (lambda: con.sql("SELECT 1"), "is writing it")]:
        with pytest.raises(firndb.Error, match=message):
            prices.overwrite(pa.RecordBatchReader.from_batches(schema, pieces(last)))
    with pytest.raises(firndb.DataError, match='"price" is INT'):
        prices.append({"id": [4], "price": ["free"]})
    with pytest.raises(firndb.Error, match="division by zero"):
        con.create_table("prices", pa.RecordBatchReader.from_batches(schema, pieces(lambda: 1 / 0)), replace=True)
    assert (con.table("prices").version, len(rows(prices))) == (version, 3)


def test_a_name_is_never_read_as_sql(con, prices):
    with pytest.raises(firndb.ProgrammingError, match="not a valid name"):
        con.create_table("t AS SELECT 1; DROP TABLE prices; --", {"n": [1]})
    odd = con.create_table('"a ""b""; --"', {'c"; --': [1]})
    assert (odd.schema.names, rows(odd, filter=col('c"; --') == 1), len(rows(prices))) == (['c"; --'], [(1,)], 3)


def test_handles_follow_the_sessions_schema_and_refuse_its_branch(con, prices):
    con.executescript("CREATE SCHEMA other; USE SCHEMA other; CREATE TEMPORARY TABLE prices AS SELECT 5 AS n")
    assert rows(con.table("prices")) == [(5,)]
    con.executescript("ALTER TABLE public.prices CREATE BRANCH audit; USE BRANCH audit")
    with pytest.raises(firndb.NotSupportedError, match="branch AUDIT"):
        prices.append({"id": [4]})


def test_a_stream_moves_on_only_with_the_commit_that_used_it(con, prices):
    stream, seen = prices.create_stream("news"), con.create_table("seen", pa.schema({"id": pa.int64()}))
    assert not stream.has_data()
    prices.append({"id": [4]})
    with pytest.raises(firndb.ProgrammingError, match="transaction"):
        stream.consume()
    with pytest.raises(ZeroDivisionError), con.transaction():
        seen.append(stream.consume().to_arrow().select(["id"]))
        raise ZeroDivisionError
    assert (stream.wait(), len(con.stream("news").peek().fetchall()), rows(seen)) == (True, 1, [])
    with con.transaction():
        con.register("changes", stream.consume())
        con.new_session().table("prices").append({"id": [5]})
        con.execute("INSERT INTO seen SELECT id FROM changes")
        with pytest.raises(firndb.ProgrammingError, match="cannot be part of a transaction"):
            prices.clone("sandbox")
    assert (rows(seen), [row[0] for row in stream.peek()]) == ([(4,)], [5])


def test_the_service_runs_tasks_until_it_is_stopped(con, prices):
    con.executescript("""
        CREATE STREAM news ON TABLE prices;
        CREATE TABLE seen (id INT);
        CREATE TASK note WHEN SYSTEM$STREAM_HAS_DATA('news') AS INSERT INTO seen SELECT id FROM news;
        ALTER TASK note RESUME""")
    prices.append({"id": [4]})
    with con.start_service() as service:
        service.catch_up()
        assert (service.is_running, rows(con.table("seen"))) == (True, [(4,)])
    forgotten = con.start_service()
    con.close()
    assert (service.is_running, forgotten.is_running) == (False, False)


def test_the_harness_recommends_the_key_that_queries_filter_by(con):
    con.create_table("t", {"id": range(2000), "shop": [n * 7919 % 1000 for n in range(2000)]})
    queries = ["SELECT SUM(id) FROM t WHERE shop < 50 -- a comment", "SELECT MAX(id) FROM t WHERE shop = 700"]
    report = Workload.table(con, "t", queries).compare(partition_rows=[200])
    assert (report.key, len(report.figures["queries"])) == ('("shop")', 2)
    assert "shop" in repr(report) and "&lt;svg" in report._repr_html_()
    with pytest.raises(firndb.ProgrammingError, match="use one of tpch"):
        Workload.builtin("other")
