#!/usr/bin/env python3
"""Times the 22 queries of TPC-H on firndb and on DuckLake, and checks that their answers agree.

    cargo build --release && pip install duckdb duckdb-extension-ducklake duckdb-extension-tpch tpchgen-cli
    python benches/tpch.py

TPC-H is a benchmark and a trademark of the Transaction Processing Performance Council. This one is derived from it,
and its figures are not comparable with published TPC-H results. The rows come from tpchgen, and the queries, with
the standard's validation parameters, from DuckDB's extension.

Both engines load the same files with default settings. A query runs once to warm the caches and then several times on
each engine in turn, with firndb's result cache off. The median counts, and includes fetching the rows.
"""

import argparse
import importlib.resources
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path

import duckdb
from loading import Firndb, literal

TABLES = ["region", "nation", "supplier", "customer", "part", "partsupp", "orders", "lineitem"]
# DuckDB divides decimals as floats, and firndb rounds a quotient to six digits or more.
QUOTIENT_TOLERANCE = Decimal("0.000001")

Rows = Sequence[Sequence[object]]
Engine = Callable[[str], Rows]


def load_extension(connection: duckdb.DuckDBPyConnection, name: str) -> None:
    package = Path(str(importlib.resources.files(f"duckdb_extension_{name}")))
    connection.execute(f"LOAD {literal(next(package.rglob(f'{name}.duckdb_extension')))}")


def queries() -> dict[int, str]:
    connection = duckdb.connect()
    load_extension(connection, "tpch")
    return {number: text.strip().removesuffix(";") for number, text in connection.sql("FROM tpch_queries()").fetchall()}


def ducklake(folder: Path) -> Engine:
    connection = duckdb.connect()
    load_extension(connection, "ducklake")
    connection.execute(f"ATTACH {literal(f'ducklake:{folder}.ducklake')} AS lake (DATA_PATH {literal(f'{folder}/')})")
    connection.execute("USE lake; SET enable_progress_bar = false")
    return lambda statement: connection.execute(statement).fetchall()


def is_same_value(ours: object, theirs: object) -> bool:
    if isinstance(theirs, float):
        return isinstance(ours, Decimal | int) and abs(ours - Decimal(theirs)) <= QUOTIENT_TOLERANCE
    return ours == theirs or ours == str(theirs)


def is_same_answer(ours: Rows, theirs: Rows) -> bool:
    def is_same_row(one: Sequence[object], other: Sequence[object]) -> bool:
        return len(one) == len(other) and all(map(is_same_value, one, other))

    # Rows that tie in ORDER BY may change places with their neighbours.
    return len(ours) == len(theirs) and all(
        any(is_same_row(row, other) for other in theirs[max(at - 1, 0) : at + 2]) for at, row in enumerate(ours)
    )


def milliseconds(engine: Engine, query: str) -> float:
    start = time.perf_counter()
    engine(query)
    return (time.perf_counter() - start) * 1000


def compare(ours: Engine, theirs: Engine, repeats: int) -> None:
    print(f"| Query | firndb ms | DuckLake {duckdb.__version__} ms | Ratio |\n|---|--:|--:|--:|")
    our_total = their_total = 0.0
    for number, query in queries().items():
        our_rows, their_rows = ours(query), theirs(query)
        if not is_same_answer(our_rows, their_rows):
            sys.exit(f"Q{number} gave other rows than DuckLake:\n{our_rows[:20]}\n{their_rows[:20]}")
        runs = [(milliseconds(ours, query), milliseconds(theirs, query)) for _ in range(repeats)]
        our_time, their_time = map(statistics.median, zip(*runs, strict=True))
        our_total, their_total = our_total + our_time, their_total + their_time
        print(f"| Q{number} | {our_time:.0f} | {their_time:.0f} | {our_time / their_time:.2f} |", flush=True)
    print(f"| All | {our_total:.0f} | {their_total:.0f} | {our_total / their_total:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--firndb", type=Path, default=Path("target/release/firndb"), help="the program")
    parser.add_argument("--scale", type=float, default=1, help="the scale factor; 1 has 6 million line items")
    parser.add_argument("--repeats", type=int, default=3, help="timed runs of each query")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the files and databases for later runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(arguments.keep or scratch).resolve() / f"scale-{arguments.scale:g}"
        files = folder / "files"
        if not files.exists():
            subprocess.run(["tpchgen-cli", "parquet", "-s", str(arguments.scale), "-o", str(files)], check=True)
        firndb, lake = Firndb(arguments.firndb, folder / "firndb"), ducklake(folder / "lake")
        firndb.run("ALTER SESSION SET USE_CACHED_RESULT = FALSE")
        for engine in (firndb.run, lake):
            for table in TABLES:
                source = f"read_parquet({literal(files / f'{table}.parquet')})"
                engine(f"CREATE TABLE IF NOT EXISTS {table} AS SELECT * FROM {source}")
        compare(firndb.run, lake, arguments.repeats)
        firndb.close()


if __name__ == "__main__":
    main()
