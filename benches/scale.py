#!/usr/bin/env python3
"""Loads, merges, reclusters and sorts TPC-H's lineitem under a memory limit, and shows what each step costs.

    cargo build --release && pip install duckdb tpchgen-cli && python benches/scale.py --scale 10 --limit 1GB

Each step runs in a fresh process, so its peak memory is its own, and its result is checked afterwards. Scale 1 is six
million rows; it needs about 3 GB of disk, most of that for the rows that spill.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loading import Firndb, literal, peak_mib

KEY = "l_orderkey * 8 + l_linenumber"
# Weighted, so that a value in the wrong row changes it.
SUMMARY = "COUNT(*), SUM(l_quantity * (l_id % 97)), SUM(LENGTH(l_comment) * (l_id % 89)), SUM(l_partkey * (l_id % 83))"
REPEATS = 9


class Bench:
    def __init__(self, program: Path, database: Path, limit: str) -> None:
        self.program, self.database, self.limit = program, database, limit

    @contextmanager
    def session(self) -> Iterator[Firndb]:
        firndb = Firndb(self.program, self.database)
        firndb.run(f"ALTER SESSION SET USE_CACHED_RESULT = FALSE, MEMORY_LIMIT = {literal(self.limit)}")
        yield firndb
        firndb.close()

    def rows(self, statement: str) -> list[list[object]]:
        with self.session() as firndb:
            return firndb.run(statement)

    def step(self, name: str, *statements: str) -> None:
        """Shows the median time of the statements, and the processor time and peak memory of them all."""
        with self.session() as firndb:
            seconds = statistics.median([firndb.time(statement) for statement in statements])
            pid = firndb.process.pid
            print(
                f"| {name} | {seconds * 1000:,.1f} | {processor_seconds(pid):.2f} | {peak_mib(pid):,.0f} |", flush=True
            )

    def expect(self, query: str, rows: list[list[object]]) -> None:
        if (found := self.rows(query)) != rows:
            sys.exit(f"{query} gave {found}, and not {rows}")


def processor_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def merge(source: str, columns: list[str]) -> str:
    assignments = ", ".join(f"{column} = s.{column}" for column in columns if column != "l_id")
    values = ", ".join(f"s.{column}" for column in columns)
    return (
        f"MERGE INTO t USING {source} s ON t.l_id = s.l_id "
        f"WHEN MATCHED THEN UPDATE SET {assignments} WHEN NOT MATCHED THEN INSERT VALUES ({values})"
    )


def small_steps(bench: Bench, columns: list[str], top: int) -> None:
    """Those that should cost the same at any scale."""
    bench.step("clone", *(f"CREATE TABLE copy{n} CLONE t" for n in range(REPEATS)))
    keys = [int(str(bench.rows(f"SELECT MIN(l_id) FROM t WHERE l_id > {top * n // 10}")[0][0])) for n in range(REPEATS)]
    bench.step("point lookup", *(f"SELECT * FROM t WHERE l_id = {key}" for key in keys))
    bench.rows(f"CREATE TABLE recent AS SELECT * FROM t WHERE l_id > {top - 100_000} ORDER BY l_comment LIMIT 100")
    bench.step("merge of 100 recent rows", *[merge("recent", columns)] * REPEATS)


def run(bench: Bench, file: Path) -> None:
    lineitem = f"(SELECT {KEY} AS l_id, * FROM read_parquet({literal(file)}))"
    bench.step("load", f"CREATE TABLE t AS SELECT * FROM {lineitem}")
    bench.expect(f"SELECT {SUMMARY} FROM t", bench.rows(f"SELECT {SUMMARY} FROM {lineitem}"))
    columns = [str(row[0]) for row in bench.rows("DESCRIBE TABLE t")]
    top = int(str(bench.rows("SELECT MAX(l_id) FROM t")[0][0]))
    small_steps(bench, columns, top)

    # The source has half of the table's rows, from all over it. A fifth of them get new keys.
    changes = f"IFF(l_partkey % 10 = 0, l_id + {top}, l_id) AS l_id, l_quantity + 1 AS l_quantity"
    bench.rows(f"CREATE TABLE half AS SELECT * REPLACE ({changes}) FROM t WHERE l_partkey % 2 = 0")
    kept = "SELECT * FROM t WHERE l_partkey % 2 = 1 OR l_partkey % 10 = 0"
    merged = bench.rows(f"SELECT {SUMMARY} FROM ({kept} UNION ALL SELECT * FROM half)")
    bench.step("merge of half the table", merge("half", columns))
    bench.expect(f"SELECT {SUMMARY} FROM t", merged)

    bench.rows("ALTER TABLE t CLUSTER BY (l_shipdate)")
    bench.step("recluster by date", "ALTER TABLE t RECLUSTER")
    bench.expect(f"SELECT {SUMMARY} FROM t", merged)

    bench.step("sort into a new table", "CREATE TABLE sorted AS SELECT * FROM t ORDER BY l_partkey, l_id")
    bench.expect(f"SELECT {SUMMARY} FROM sorted", merged)
    bench.expect("SELECT l_id FROM sorted LIMIT 99", bench.rows("SELECT l_id FROM t ORDER BY l_partkey, l_id LIMIT 99"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--firndb", type=Path, default=Path("target/release/firndb"), help="the program")
    parser.add_argument("--tpchgen", default="tpchgen-cli", help="the generator")
    parser.add_argument("--scale", type=float, default=1, help="TPC-H's scale factor")
    parser.add_argument("--limit", default="150MB", help="MEMORY_LIMIT")
    parser.add_argument("--scratch", type=Path, help="where the file and database go, if not the temporary directory")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as directory:
        scratch = Path(directory).resolve()
        generate = ["parquet", f"--scale-factor={arguments.scale}", "--tables=lineitem", f"--output-dir={scratch}"]
        subprocess.run([arguments.tpchgen, *generate], check=True)
        print("| Step | ms | Processor s | Peak MiB |\n|---|--:|--:|--:|")
        run(Bench(arguments.firndb, scratch / "firn", arguments.limit), scratch / "lineitem.parquet")


if __name__ == "__main__":
    main()
