#!/usr/bin/env python3
"""Times TPC-H's Q1 and Q6 embedded, on one worker and on two, and the fixed cost of a query on workers.

    cargo build --release --features workers && pip install duckdb tpchgen-cli
    python benches/workers.py

TPC-H is a benchmark and a trademark of the Transaction Processing Performance Council. This one is derived from it,
and its figures are not comparable with published TPC-H results.

Each worker is a process on loopback with one thread, and the embedded engine uses every core. A query runs twice to
warm the caches and then in each place in turn, with the result cache off. The median counts. The answers must agree.
"""

import argparse
import os
import secrets
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from loading import Firndb, literal

QUERIES = {
    "Q1": """
        SELECT l_returnflag, l_linestatus, SUM(l_quantity), SUM(l_extendedprice),
            SUM(l_extendedprice * (1 - l_discount)), SUM(l_extendedprice * (1 - l_discount) * (1 + l_tax)),
            AVG(l_quantity), AVG(l_extendedprice), AVG(l_discount), COUNT(*)
        FROM lineitem WHERE l_shipdate <= '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2""",
    "Q6": """
        SELECT SUM(l_extendedprice * l_discount) FROM lineitem
        WHERE l_shipdate >= '1994-01-01' AND l_shipdate < '1995-01-01'
            AND l_discount BETWEEN 0.05 AND 0.07 AND l_quantity < 24""",
    "One row": "SELECT n FROM tiny WHERE n = 2",
}
PLACES = {"Embedded": 0, "One worker": 1, "Two workers": 2}


class Worker:
    def __init__(self, program: Path) -> None:
        command = [str(program), "worker", "--listen", "127.0.0.1:0", "--threads", "1", "--until-stdin-closes"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        self.url = self.process.stdout.readline().removeprefix("listening on ").strip()
        if not self.url:
            sys.exit(f"{program} did not start as a worker")


def load(firndb: Firndb, folder: Path, scale: float) -> None:
    subprocess.run(["tpchgen-cli", "parquet", "-s", str(scale), "--tables", "lineitem", "-o", str(folder)], check=True)
    firndb.run(f"CREATE TABLE lineitem AS SELECT * FROM read_parquet({literal(folder / 'lineitem.parquet')})")
    firndb.run("CREATE TABLE tiny AS SELECT * FROM (VALUES (1), (2), (3)) AS tiny (n)")


def compare(sessions: list[Firndb], repeats: int) -> None:
    print(f"| Query | {' ms | '.join(PLACES)} ms | One against two |\n|---|--:|--:|--:|--:|")
    for name, query in QUERIES.items():
        answers = [session.run(query) for session in sessions * 2]
        if any(answer != answers[0] for answer in answers):
            sys.exit(f"{name} gave different answers: {answers}")
        runs = [[session.time(query) * 1000 for session in sessions] for _ in range(repeats)]
        embedded, one, two = map(statistics.median, zip(*runs, strict=True))
        print(f"| {name} | {embedded:.1f} | {one:.1f} | {two:.1f} | {one / two:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--firndb", type=Path, default=Path("target/release/firndb"), help="the program")
    parser.add_argument("--scale", type=float, default=1, help="the scale factor; 1 has 6 million line items")
    parser.add_argument("--repeats", type=int, default=21, help="timed runs of each query in each place")
    arguments = parser.parse_args()
    os.environ["FIRNDB_WORKER_TOKEN"] = secrets.token_hex()
    with tempfile.TemporaryDirectory() as scratch:
        sessions, workers = [], []
        for count in PLACES.values():
            session, own = (
                Firndb(arguments.firndb, Path(scratch, "db")),
                [Worker(arguments.firndb) for _ in range(count)],
            )
            session.run("ALTER SESSION SET USE_CACHED_RESULT = FALSE")
            if own:
                session.run(f"CREATE WAREHOUSE w{count} WORKERS = ({', '.join(repr(worker.url) for worker in own)})")
                session.run(f"USE WAREHOUSE w{count}")
            else:
                load(session, Path(scratch), arguments.scale)
            sessions.append(session)
            workers.extend(own)
        compare(sessions, arguments.repeats)
        for session in sessions:
            session.close()
        for worker in workers:
            worker.process.communicate()


if __name__ == "__main__":
    main()
