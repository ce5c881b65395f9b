"""Exports tables with the `firndb` program, and reads them with pyiceberg."""

from __future__ import annotations

import json
import math
import os
import random
import subprocess
import tempfile
from collections.abc import Iterator
from datetime import date, datetime, time, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
import pytest
from pyiceberg import expressions
from pyiceberg.table import StaticTable

Row = dict[str, Any]


class Program:
    """One session of the program, and a directory to export to."""

    def __init__(self, directory: Path) -> None:
        self.database = directory / "db"
        self.lake = directory / "lake"
        command = [os.environ.get("FIRNDB", "firndb"), str(self.database), "--format", "json", "--keep-going"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8")

    def run(self, *statements: str) -> list[Row]:
        """The rows of the last statement."""
        assert self.process.stdin and self.process.stdout
        for statement in statements:
            print(f"{statement};", file=self.process.stdin, flush=True)
            reply = json.loads(self.process.stdout.readline())
            assert "error" not in reply, f"{statement}: {reply}"
        return [dict(zip(reply["columns"], row, strict=True)) for row in reply["rows"]]

    def export(self, source: str = "t", options: str = "") -> Row:
        return self.run(f"EXPORT TABLE {source} TO ICEBERG '{self.lake}' {options}")[0]

    def iceberg(self) -> StaticTable:
        """Found through the version hint."""
        return StaticTable.from_metadata(str(self.lake))

    def export_and_compare(self, source: str = "t") -> tuple[Row, list[Row]]:
        report, expected = self.export(source), self.run(f"SELECT * FROM {source} ORDER BY id")
        assert rows(self.iceberg()) == expected
        assert report["rows"] == len(expected)
        return report, expected


@pytest.fixture
def db(tmp_path: Path) -> Iterator[Program]:
    program = Program(tmp_path)
    with program.process:
        yield program


def rows(table: StaticTable, **scan: Any) -> list[Row]:
    return sorted(table.scan(**scan).to_arrow().to_pylist(), key=lambda row: row["ID"])


def numbers(start: int, count: int) -> str:
    """A source of IDs."""
    return f"(SELECT {start} + SEQ8() AS id FROM TABLE(GENERATOR(ROWCOUNT => {count})))"


def create_in_files(db: Program, columns: str = "") -> None:
    """Four partitions, each too large to be stored inline."""
    db.run(
        f"CREATE TABLE t MAX_PARTITION_ROWS = 2500 AS SELECT id, MD5(id) AS s {columns} FROM {numbers(0, 10000)}",
    )


def utc(*parts: Any) -> datetime:
    return datetime(*parts).replace(tzinfo=timezone.utc)


LONG = "é" * 31 + "\U0010ffff" * 9
# Each type, its name in Iceberg, and ascending values as SQL writes them and as pyiceberg gives them.
TYPES: list[tuple[str, str, list[tuple[str, Any]]]] = [
    ("BOOLEAN", "boolean", [("FALSE", False), ("TRUE", True)]),
    ("INT", "long", [(f"'{n}'", n) for n in (-(2**63), -1, 0, 2**63 - 1)]),
    ("NUMBER(1, 0)", "decimal(1, 0)", [(n, Decimal(n)) for n in ("-9", "0", "9")]),
    ("NUMBER(9, 2)", "decimal(9, 2)", [(n, Decimal(n)) for n in ("-1.29", "-1.28", "0.00", "1.27", "1.28")]),
    ("NUMBER(18, 3)", "decimal(18, 3)", [(n, Decimal(n)) for n in ("-32.769", "-0.001", "9" * 15 + ".999")]),
    ("NUMBER(38, 0)", "decimal(38, 0)", [(n, Decimal(n)) for n in ("-" + "9" * 38, "255", "9" * 38)]),
    ("FLOAT", "double", [(f"'{n}'", float(n)) for n in ("-inf", "-1.5", "0", "1e300", "inf")]),
    ("VARCHAR", "string", [(f"'{s}'", s) for s in ("", "a" * 70 + "b", "a" * 70 + "c", LONG, "\U0010ffff" * 20)]),
    ("BINARY", "binary", [(f"'{b.hex()}'", b) for b in (b"", b"\0" * 70, b"\x80", b"\xff" * 70)]),
    ("DATE", "date", [(f"'{d}'", d) for d in (date.min, date(1969, 12, 31), date.max)]),
    ("TIME", "time", [(f"'{t}'", t) for t in (time.min, time(12, 0, 0, 1), time.max)]),
    ("TIME(0)", "time", [(f"'{t}'", t) for t in (time(1), time(23, 59, 59))]),
    ("TIMESTAMP_NTZ", "timestamp", [(f"'{t}'", t) for t in (datetime.min, datetime(1969, 1, 2, 3), datetime.max)]),
    (
        "TIMESTAMP_NTZ(9)",
        "timestamp",
        [(f"'{t}'", t) for t in (datetime(1700, 1, 1, 0, 0, 0, 1), datetime(2200, 1, 1))],
    ),
    *(
        (
            kind,
            "timestamptz",
            [("'1970-01-01 01:00 +02:00'", utc(1969, 12, 31, 23)), ("'2027-06-21'", utc(2027, 6, 21))],
        )
        for kind in ("TIMESTAMP_LTZ", "TIMESTAMP_LTZ(9)", "TIMESTAMP_TZ", "TIMESTAMP_TZ(9)")
    ),
    ("VARIANT", "string", [(f"PARSE_JSON('{text}')", text) for text in ('"a"', "1.5", "null", '{"a":[1,"é"]}')]),
    ("OBJECT", "string", [("OBJECT_CONSTRUCT('k', 1)", '{"k":1}'), ("OBJECT_CONSTRUCT()", "{}")]),
    ("ARRAY", "string", [("ARRAY_CONSTRUCT(1, 2)", "[1,2]"), ("ARRAY_CONSTRUCT()", "[]")]),
]


@pytest.mark.parametrize(("kind", "iceberg_type", "values"), TYPES, ids=[kind for kind, _, _ in TYPES])
def test_values_read_back_and_pruning_loses_none(
    db: Program, kind: str, iceberg_type: str, values: list[tuple[str, Any]]
) -> None:
    null = ("NULL", None)
    # Partitions of two rows: neighbouring values, a value and NULL, and only NULLs.
    written = [*values, *values[1:], null, null, null]
    selects = (f"SELECT {number}, {sql}::{kind}" for number, (sql, _) in enumerate(written))
    db.run(
        f"CREATE TABLE t (id INT, v {kind}) MAX_PARTITION_ROWS = 2",
        f"INSERT INTO t {' UNION ALL '.join(selects)} ORDER BY 1",
    )
    db.export()
    table = db.iceberg()
    expected = [{"ID": number, "V": value} for number, (_, value) in enumerate(written)]
    assert str(table.schema().find_type("V")) == iceberg_type
    assert rows(table) == expected

    present = [row for row in expected if row["V"] is not None]
    assert rows(table, row_filter="V IS NOT NULL") == present
    assert rows(table, row_filter="V IS NULL") == [row for row in expected if row["V"] is None]
    tests: dict[Any, str] = {
        expressions.EqualTo: "__eq__",
        expressions.LessThanOrEqual: "__le__",
        expressions.GreaterThanOrEqual: "__ge__",
    }
    for _, value in values:
        for predicate, holds in tests.items():
            found = rows(table, row_filter=predicate("V", value))
            assert found == [row for row in present if getattr(row["V"], holds)(value)], (predicate, value)

    def files(row_filter: Any) -> int:
        return len(list(table.scan(row_filter=row_filter).plan_files()))

    assert files("V IS NOT NULL") == len(values)
    if not kind.startswith(("TIMESTAMP_TZ", "VARIANT", "OBJECT", "ARRAY")):
        equal_to: Any = expressions.EqualTo
        assert files(equal_to("V", values[0][1])) == 1


@pytest.mark.parametrize("default", ["NULL", "'NaN'::FLOAT"], ids=["as stored", "rewritten"])
def test_nans_are_counted_and_are_no_bounds(db: Program, default: str) -> None:
    db.run(
        "CREATE TABLE t (id INT, f FLOAT) MAX_PARTITION_ROWS = 2",
        "INSERT INTO t VALUES (1, 'NaN'), (2, 'NaN'), (3, 'NaN'), (4, '7'), (5, '1'), (6, '2')",
        f"ALTER TABLE t ADD COLUMN g FLOAT DEFAULT {default}",
    )
    db.export()
    table = db.iceberg()
    for row_filter, ids in [("F IS NAN", [1, 2, 3]), ("F = 7", [4]), ("F < 3", [5, 6]), ("F != 7", [1, 2, 3, 5, 6])]:
        assert [row["ID"] for row in rows(table, row_filter=row_filter)] == ids
    assert len(rows(table, row_filter="G IS NAN")) == (0 if default == "NULL" else 6)
    assert math.isnan(rows(table)[0]["F"])
    files = [task.file for task in table.scan().plan_files()]
    assert [(file.nan_value_counts[2], 2 in file.lower_bounds, 2 in file.upper_bounds) for file in files] == [
        (2, False, False),
        (1, True, False),
        (0, True, True),
    ]


def test_nanoseconds_are_cut_towards_the_past_when_asked(db: Program) -> None:
    db.run(
        "CREATE TABLE t (id INT, moment TIMESTAMP_NTZ(9), clock TIME)",
        "INSERT INTO t VALUES (1, '1969-12-31 23:59:59.999999999', '23:59:59.999999999')",
    )
    db.export(options="TRUNCATE_NANOSECONDS = TRUE")
    found = rows(db.iceberg(), row_filter="MOMENT <= '1969-12-31T23:59:59.999999'")
    assert found == [{"ID": 1, "MOMENT": datetime(1969, 12, 31, 23, 59, 59, 999999), "CLOCK": time.max}]


def test_partitions_are_shared_and_deletions_rewrite_none(db: Program) -> None:
    create_in_files(db)
    first, _ = db.export_and_compare()
    assert (first["files_linked"], first["files_written"]) == (4, 0)
    ours = {path.stat().st_ino for path in db.database.glob("data/*.parquet")}
    assert {path.stat().st_ino for path in db.lake.glob("data/*")} == ours

    db.run("DELETE FROM t WHERE id % 7 = 0 AND id < 5000")
    second, expected = db.export_and_compare()
    assert (second["files_linked"], second["files_written"]) == (0, 2)
    table = StaticTable.from_metadata(second["metadata_file"])
    scan = table.scan(row_filter="ID >= 4000 AND ID < 4100")
    assert [len(task.delete_files) for task in scan.plan_files()] == [1]
    assert scan.to_arrow().to_pylist() == [row for row in expected if 4000 <= row["ID"] < 4100]
    assert table.scan().count() == len(expected)
    assert [(snapshot.snapshot_id, snapshot.parent_snapshot_id) for snapshot in table.snapshots()] == [
        (first["snapshot_id"], None),
        (second["snapshot_id"], first["snapshot_id"]),
    ]


def test_every_encoding_of_a_shared_partition_is_read(db: Program) -> None:
    create_in_files(db, ", id % 3 AS few, 'key-' || (100000 + id) AS prefixed, SQRT(id) AS f, id % 2 = 0 AS even")
    report, _ = db.export_and_compare()
    assert report["files_written"] == 0
    group = pq.read_metadata(next(db.lake.glob("data/*"))).row_group(0)
    used = {encoding for index in range(group.num_columns) for encoding in group.column(index).encodings}
    assert {"RLE_DICTIONARY", "DELTA_BINARY_PACKED", "PLAIN"} <= used


def test_schema_changes_rewrite_only_what_iceberg_cannot_express(db: Program) -> None:
    create_in_files(db, ", id AS n, id::NUMBER(9, 0) AS d")
    snapshots = [db.export_and_compare()]
    for change, rewritten in [
        ('ALTER TABLE t RENAME COLUMN s TO "Any name.é"', 0),
        ("ALTER TABLE t ADD COLUMN s VARCHAR COMMENT 'new'", 0),
        ("ALTER TABLE t ALTER COLUMN d TYPE NUMBER(30, 0)", 0),
        ("ALTER TABLE t DROP COLUMN d", 0),
        ("ALTER TABLE t ADD COLUMN d INT DEFAULT 7", 4),
        ("ALTER TABLE t ADD COLUMN e VARIANT", 0),
        ("ALTER TABLE t ALTER COLUMN n TYPE NUMBER(20, 0)", 4),
    ]:
        db.run(change)
        snapshots.append(db.export_and_compare())
        assert snapshots[-1][0]["files_written"] == rewritten, change
    table = db.iceberg()
    assert table.schema().find_field("S").doc == "new"
    # Iceberg cannot promote a long to a decimal, so that is another field.
    assert table.schema().find_field("N").field_id != table.schemas()[0].find_field("N").field_id
    assert [row["ID"] for row in rows(table, row_filter="N = 4321 AND D = 7")] == [4321]

    db.run("CREATE OR REPLACE TABLE t AS SELECT 'one' AS \"a.b c\", 1 AS id")
    snapshots.append(db.export_and_compare())
    for report, expected in snapshots:
        assert rows(db.iceberg(), snapshot_id=report["snapshot_id"]) == expected


def test_shredded_documents_are_text_and_once_dropped_trouble_no_reader(db: Program) -> None:
    create_in_files(db, ", OBJECT_CONSTRUCT('n', id, 'kind', 'k' || id % 3) AS v, '10:00'::TIME AS clock")
    db.run("ALTER TABLE t DROP COLUMN clock")
    db.export_and_compare()
    db.run("ALTER TABLE t DROP COLUMN v")
    db.export_and_compare()


def test_an_export_to_another_file_system_is_a_copy(db: Program) -> None:
    create_in_files(db)
    others = [
        it for it in ("/dev/shm", "/tmp") if os.path.isdir(it) and os.stat(it).st_dev != db.database.stat().st_dev
    ]
    if not others:
        pytest.skip("there is only one file system")
    with tempfile.TemporaryDirectory(dir=others[0]) as elsewhere:
        db.lake = Path(elsewhere) / "lake"
        report, _ = db.export_and_compare()
        assert (report["files_linked"], report["files_written"]) == (0, 4)


@pytest.mark.parametrize("name", ["with space é", "50%20", "a#b?c"])
def test_an_empty_table_and_any_directory_name_are_read(db: Program, name: str) -> None:
    db.lake = db.lake / name
    for statement in ["CREATE TABLE t (id INT)", "INSERT INTO t VALUES (1), (2)", "DELETE FROM t WHERE id = 1"]:
        db.run(statement)
        db.export_and_compare()


def test_small_partitions_are_read_from_the_catalog_and_from_packs(db: Program) -> None:
    db.run("CREATE TABLE t (id INT)", *(f"INSERT INTO t VALUES ({number})" for number in range(10)))
    version = db.run("SELECT SYSTEM$TABLE_VERSION('t') AS v")[0]["V"]
    db.run(*(f"INSERT INTO t VALUES ({number})" for number in range(10, 140)))
    assert list(db.database.glob("data/*.pack"))
    db.export_and_compare(f"t AT(VERSION => {version})")
    db.export_and_compare()


@pytest.mark.parametrize("seed", range(2))
def test_every_snapshot_outlives_merges_reclustering_vacuums_and_the_table(db: Program, seed: int) -> None:
    chance = random.Random(seed)
    create_in_files(db, ", id % 100 AS k")
    db.run("ALTER TABLE t SET DATA_RETENTION_TIME_IN_DAYS = 0, FAILSAFE_DAYS = 0", "ALTER TABLE t CLUSTER BY (k)")
    merge = (
        f"MERGE INTO t USING {numbers(chance.randrange(7000, 10000), 3000)} u ON t.id = u.id"
        " WHEN MATCHED THEN UPDATE SET s = MD5(s) WHEN NOT MATCHED THEN INSERT (id, k) VALUES (u.id, u.id % 100)"
    )
    changes = [
        merge,
        f"DELETE FROM t WHERE id % 13 = {chance.randrange(13)}",
        f"UPDATE t SET k = k + 1 WHERE id % 997 = {chance.randrange(997)}",
        f"DELETE FROM t WHERE k < {chance.randrange(40)}",
        "ALTER TABLE t RECLUSTER",
        "ALTER TABLE t ADD COLUMN note VARCHAR",
    ]
    chance.shuffle(changes)
    snapshots = []
    for change in changes:
        db.run(change, "VACUUM")
        report, expected = db.export_and_compare()
        snapshots.append((report, expected))
        k = chance.randrange(100)
        assert rows(db.iceberg(), row_filter=f"K = {k}") == [row for row in expected if row["K"] == k]

    db.run("DROP TABLE t", "VACUUM")
    assert not list(db.database.glob("data/*.parquet"))
    for report, expected in snapshots:
        assert rows(db.iceberg(), snapshot_id=report["snapshot_id"]) == expected
    db.run(f"DROP EXPORT '{db.lake}'")
    assert not db.lake.exists()
