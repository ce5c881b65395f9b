#!/usr/bin/env python3
"""Times firndb loading CSV and JSON files, beside DuckDB loading them into its own format.

    cargo build --release && pip install duckdb && python benches/loading.py

Every load runs in a fresh process and database, and ends when its rows are durable. The clock covers the statement
(and DuckDB's checkpoint), not the start of the process. Memory is the process's peak; DuckDB's includes Python.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import duckdb

# The shape of TPC-H's lineitem: each column's type, and its value in row i.
COLUMNS = {
    "orderkey": ("BIGINT", "i // 4 + 1"),
    "partkey": ("BIGINT", "hash(i, 1) % 200000"),
    "suppkey": ("BIGINT", "hash(i, 2) % 10000"),
    "linenumber": ("BIGINT", "i % 4 + 1"),
    "quantity": ("DECIMAL(15,2)", "hash(i, 3) % 50 + 1"),
    "price": ("DECIMAL(15,2)", "hash(i, 4) % 10000000 / 100"),
    "discount": ("DECIMAL(15,2)", "hash(i, 5) % 11 / 100"),
    "tax": ("DECIMAL(15,2)", "hash(i, 6) % 9 / 100"),
    "returnflag": ("VARCHAR", "['A', 'N', 'R'][(hash(i, 7) % 3)::INT + 1]"),
    "linestatus": ("VARCHAR", "['F', 'O'][(hash(i, 8) % 2)::INT + 1]"),
    "shipdate": ("DATE", "DATE '1992-01-01' + (hash(i, 9) % 2500)::INT"),
    "commitdate": ("DATE", "DATE '1992-01-01' + (hash(i, 10) % 2500)::INT"),
    "receiptdate": ("DATE", "DATE '1992-01-01' + (hash(i, 11) % 2500)::INT"),
    "instruct": ("VARCHAR", "['DELIVER IN PERSON', 'COLLECT COD', 'NONE'][(hash(i, 12) % 3)::INT + 1]"),
    "shipmode": ("VARCHAR", "['AIR', 'MAIL', 'RAIL', 'SHIP', 'TRUCK'][(hash(i, 13) % 5)::INT + 1]"),
    "note": ("VARCHAR", "'final ' || left(md5(i::VARCHAR), 8) || if(i % 10 = 0, ', ', ' ') || 'deposits nag'"),
}
CREATE = f"CREATE TABLE t ({', '.join(f'{name} {kind}' for name, (kind, _) in COLUMNS.items())})"
COPY_OPTIONS = {
    "csv": "FILE_FORMAT = (TYPE = CSV SKIP_HEADER = 1)",
    "json": "FILE_FORMAT = (TYPE = JSON) MATCH_BY_COLUMN_NAME = CASE_INSENSITIVE",
}
DUCKDB_LOAD = """
import duckdb, sys, time
database = duckdb.connect(sys.argv[1])
database.execute("SET enable_progress_bar = false")
start = time.perf_counter()
for statement in sys.argv[2:] + ["CHECKPOINT"]:
    database.execute(statement)
print(time.perf_counter() - start, flush=True)
sys.stdin.read()
"""


@dataclass(order=True)
class Load:
    seconds: float
    peak_mib: float
    summary: list[Decimal]


def summary_query() -> str:
    """A sum for each column, weighted so that a value in the wrong row changes it."""

    def as_number(name: str, kind: str) -> str:
        if kind == "DATE":
            return f"YEAR({name}) * 372 + MONTH({name}) * 31 + DAY({name})"
        if kind == "VARCHAR":
            return f"LENGTH({name}) + POSITION('A' IN {name}) + POSITION('F' IN {name}) + POSITION('7' IN {name})"
        return name

    sums = (f"SUM(({as_number(name, kind)}) * (partkey % 97 + 1))" for name, (kind, _) in COLUMNS.items())
    return f"SELECT COUNT(*), {', '.join(sums)} FROM t"


def literal(value: object) -> str:
    return "'" + str(value).replace("'", "''") + "'"


def peak_mib(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


class Firndb:
    """The program, answering one statement at a time."""

    def __init__(self, program: Path, database: Path) -> None:
        command = [str(program), str(database), "--format", "json"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def run(self, statement: str) -> list[list[object]]:
        assert self.process.stdin and self.process.stdout
        print(f"{statement};", file=self.process.stdin, flush=True)
        answer = json.loads(self.process.stdout.readline(), parse_float=Decimal)
        if "error" in answer:
            sys.exit(f"{statement}: {answer['error']}")
        return list(answer["rows"])

    def time(self, statement: str) -> float:
        start = time.perf_counter()
        self.run(statement)
        return time.perf_counter() - start

    def close(self) -> None:
        self.process.communicate()


def generate(path: Path, rows: int) -> None:
    values = ", ".join(f"({value})::{kind} AS {name}" for name, (kind, value) in COLUMNS.items())
    duckdb.execute(f"COPY (SELECT {values} FROM range({rows}) AS r(i)) TO {literal(path)}")


def load_firndb(program: Path, database: Path, path: Path, way: str) -> Load:
    firndb, kind = Firndb(program, database), path.suffix[1:]
    if way == "COPY":
        firndb.run(CREATE)
        firndb.run(f"CREATE STAGE s URL = {literal(f'file://{path.parent}/')}")
        seconds = firndb.time(f"COPY INTO t FROM @s FILES = ({literal(path.name)}) {COPY_OPTIONS[kind]}")
    else:
        seconds = firndb.time(f"CREATE TABLE t AS SELECT * FROM read_{kind}({literal(path)})")
    peak = peak_mib(firndb.process.pid)
    summary = [Decimal(str(value)) for value in firndb.run(summary_query())[0]]
    firndb.close()
    shutil.rmtree(database)
    return Load(seconds, peak, summary)


def load_duckdb(database: Path, path: Path, way: str) -> Load:
    statements = [CREATE, f"COPY t FROM {literal(path)}"]
    if way != "COPY":
        statements = [f"CREATE TABLE t AS SELECT * FROM read_{path.suffix[1:]}({literal(path)})"]
    command = [sys.executable, "-c", DUCKDB_LOAD, str(database), *statements]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        seconds, peak = float(process.stdout.readline()), peak_mib(process.pid)
    with duckdb.connect(database) as connection:
        summary = [Decimal(value) for value in connection.execute(summary_query()).fetchall()[0]]
    database.unlink()
    return Load(seconds, peak, summary)


def compare(program: Path, scratch: Path, kind: str, rows: int, repeats: int) -> None:
    path = scratch / "files" / f"lineitem.{kind}"
    path.parent.mkdir(exist_ok=True)
    generate(path, rows)
    # DuckDB infers floats where firndb infers decimals, so its typed load is the reference for both ways.
    expected = None
    for way in ["COPY", f"read_{kind}"]:
        theirs = min(load_duckdb(scratch / "duck.db", path, way) for _ in range(repeats))
        ours = min(load_firndb(program, scratch / "firn", path, way) for _ in range(repeats))
        expected = expected or theirs.summary
        if ours.summary != expected:
            sys.exit(f"{way} of {path.name} gave other rows than DuckDB:\n{ours.summary}\n{expected}")
        print(
            f"| {kind.upper()} | {way} | {rows:,} | {path.stat().st_size / 1e6:.0f} | {ours.seconds:.2f} "
            f"| {theirs.seconds:.2f} | {ours.peak_mib:.0f} | {theirs.peak_mib:.0f} |",
            flush=True,
        )
    path.unlink()


def skip_loaded(program: Path, scratch: Path, count: int) -> None:
    folder = scratch / "many"
    folder.mkdir()
    for number in range(count):
        (folder / f"{number:07}.csv").write_text(f"{number}\n")
    firndb = Firndb(program, scratch / "firn")
    firndb.run("CREATE TABLE t (n INT)")
    firndb.run(f"CREATE STAGE s URL = {literal(f'file://{folder}/')}")
    loading = firndb.time("COPY INTO t FROM @s")
    firndb.close()
    firndb = Firndb(program, scratch / "firn")
    skipping = firndb.time("COPY INTO t FROM @s")
    if firndb.run("SELECT COUNT(*), COUNT(DISTINCT n) FROM t") != [[count, count]]:
        sys.exit("some file did not load exactly once")
    firndb.close()
    print(f"\n{count:,} small files: loaded in {loading:.2f} s, then listed and skipped in {skipping:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--firndb", type=Path, default=Path("target/release/firndb"), help="the program")
    parser.add_argument("--rows", type=int, default=6_000_000, help="in the larger file; the smaller has a tenth")
    parser.add_argument("--files", type=int, default=100_000, help="small files to load and then skip")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each load; the fastest counts")
    parser.add_argument("--scratch", type=Path, help="where files and databases go, if not the temporary directory")
    arguments = parser.parse_args()
    duckdb.execute("SET enable_progress_bar = false")
    print(f"| File | Through | Rows | MB | firndb s | DuckDB {duckdb.__version__} s | firndb MiB | DuckDB MiB |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as directory:
        scratch = Path(directory).resolve()
        for kind in COPY_OPTIONS:
            for rows in [arguments.rows // 10, arguments.rows]:
                compare(arguments.firndb, scratch, kind, rows, arguments.repeats)
        skip_loaded(arguments.firndb, scratch, arguments.files)


if __name__ == "__main__":
    main()
