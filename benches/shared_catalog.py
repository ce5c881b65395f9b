#!/usr/bin/env python3
"""Measures what a statement costs on a shared catalog, and how many commits a second it takes.

    cargo build --release --features cluster && pip install duckdb
    FIRNDB=target/release/firndb scripts/test-cluster python benches/shared_catalog.py

Each statement's figure is a median. A relay then delays every request to PostgreSQL, as a network would; the time
that this adds, divided by the delay, is the number of round trips that the statement waits for. Last, queries on a
table of many tiny partitions show what each partition costs to plan and to hand to the workers, whatever its rows.
"""

import argparse
import os
import socket
import statistics
import subprocess
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from loading import Firndb

STATEMENTS = {
    "insert of one row": "INSERT INTO t VALUES ({n}, 0)",
    "update of one row": "UPDATE t SET v = v + 1 WHERE id = {n}",
    "point query": "SELECT v FROM t WHERE id = {n}",
}
PARTITIONS = 4000
OVER_PARTITIONS = {
    "point query": "SELECT v FROM many WHERE id = 1234",
    "planning a whole scan": "EXPLAIN SELECT SUM(v) FROM many",
    "whole scan": "SELECT SUM(v) FROM many",
}
REPEATS = 100
DELAY_SECONDS = 0.002


def delaying_relay(url: str) -> str:
    """The same URL, by way of a relay."""
    server, listener = urlsplit(url), socket.create_server(("127.0.0.1", 0))

    def forward(source: socket.socket, target: socket.socket, delay: float) -> None:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Either direction may close both ends first.
        with target, suppress(OSError):
            while data := source.recv(1 << 16):
                due = time.perf_counter() + delay
                # A sleep would overshoot.
                while time.perf_counter() < due:
                    os.sched_yield()
                target.sendall(data)

    def accept() -> None:
        while True:
            client, _ = listener.accept()
            upstream = socket.create_connection((server.hostname, server.port or 5432))
            for ends in ((client, upstream, DELAY_SECONDS), (upstream, client, 0.0)):
                threading.Thread(target=forward, args=ends, daemon=True).start()

    threading.Thread(target=accept, daemon=True).start()
    return url.replace(server.netloc.rpartition("@")[2], f"127.0.0.1:{listener.getsockname()[1]}")


def coordinator(program: Path, folder: Path, catalog: str | None) -> Firndb:
    directory = folder / uuid.uuid4().hex if catalog else folder / "local"
    if catalog:
        shared = ["--catalog", catalog, "--storage", os.environ["FIRNDB_TEST_STORAGE"]]
        subprocess.run([program, directory, *shared, "-c", ""], check=True)
    firndb = Firndb(program, directory)
    firndb.run("ALTER SESSION SET USE_CACHED_RESULT = FALSE")
    return firndb


def milliseconds(firndb: Firndb) -> list[float]:
    firndb.run("CREATE OR REPLACE TABLE t (id INT, v INT)")
    runs = ([firndb.time(text.format(n=n)) for n in range(REPEATS)] for text in STATEMENTS.values())
    return [statistics.median(seconds) * 1000 for seconds in runs]


def commits_a_second(writers: list[Firndb]) -> float:
    for number, firndb in enumerate(writers):
        firndb.run(f"CREATE OR REPLACE TABLE t{number} (id INT)")

    def write(number: int) -> None:
        for n in range(REPEATS):
            writers[number].run(f"INSERT INTO t{number} VALUES ({n})")

    start = time.perf_counter()
    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(write, range(len(writers))))
    return len(writers) * REPEATS / (time.perf_counter() - start)


def compare_statements(places: list[list[Firndb]]) -> None:
    columns = [[*milliseconds(writers[0]), commits_a_second(writers)] for writers in places]
    *statements, rates = zip(*columns, strict=True)
    print(f"| | SQLite | PostgreSQL | {DELAY_SECONDS * 1000:g} ms away | Round trips |\n|---|--:|--:|--:|--:|")
    for name, (local, near, far) in zip(STATEMENTS, statements, strict=True):
        print(f"| {name}, ms | {local:.2f} | {near:.2f} | {far:.1f} | {(far - near) / DELAY_SECONDS / 1000:.0f} |")
    trips = (1 / rates[2] - 1 / rates[1]) / DELAY_SECONDS
    print(f"| commits a second | {' | '.join(f'{rate:.0f}' for rate in rates)} | {trips:.0f} |")


def compare_planning(near: Firndb, far: Firndb) -> None:
    near.run(f"""CREATE TABLE many MAX_PARTITION_ROWS = 100 AS
        SELECT SEQ4() id, SEQ4() % 7 v FROM TABLE(GENERATOR(ROWCOUNT => {PARTITIONS * 100}))""")
    workers = ", ".join(map(repr, os.environ["FIRNDB_TEST_WORKERS"].split(",")))
    near.run(f"CREATE WAREHOUSE pair WORKERS = ({workers})")

    def medians(firndb: Firndb) -> list[float]:
        return [statistics.median(firndb.time(text) for _ in range(9)) * 1000 for text in OVER_PARTITIONS.values()]

    columns = [medians(near)]
    for firndb in (near, far):
        firndb.run("USE WAREHOUSE pair")
        columns.append(medians(firndb))
    print(f"\n| {PARTITIONS:,} partitions, ms | Coordinator alone | Two workers | With the delay |\n|---|--:|--:|--:|")
    for name, row in zip(OVER_PARTITIONS, zip(*columns, strict=True), strict=True):
        print(f"| {name} | {' | '.join(f'{cell:.1f}' for cell in row)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--firndb", type=Path, default=Path("target/release/firndb"), help="the program")
    parser.add_argument("--coordinators", type=int, default=4, help="how many commit at once")
    arguments = parser.parse_args()
    url = f"{os.environ['FIRNDB_TEST_CATALOG']}?schema=bench_{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory() as scratch:
        local, near, far = places = [
            [coordinator(arguments.firndb, Path(scratch), catalog) for _ in range(arguments.coordinators)]
            for catalog in (None, url, delaying_relay(url))
        ]
        compare_statements(places)
        compare_planning(near[0], far[0])
        for firndb in (*local, *near, *far):
            firndb.close()


if __name__ == "__main__":
    main()
