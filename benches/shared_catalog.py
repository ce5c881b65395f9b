#!/usr/bin/env python3
"""Measures what a statement costs on a shared catalog, and how many commits a second it takes.

    cargo build --release --features cluster && pip install duckdb
    FIRNDB=target/release/firndb scripts/test-cluster python benches/shared_catalog.py

Each statement's figure is a median. A relay then delays every request to PostgreSQL, as a network would; the time
that this adds, divided by the delay, is the number of round trips that the statement waits for.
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
from pathlib import Path
from urllib.parse import urlsplit

from loading import Firndb

STATEMENTS = {
    "insert of one row": "INSERT INTO t VALUES ({n}, 0)",
    "update of one row": "UPDATE t SET v = v + 1 WHERE id = {n}",
    "point query": "SELECT v FROM t WHERE id = {n}",
}
REPEATS = 100
DELAY_SECONDS = 0.002


def delaying_relay(url: str) -> str:
    """The same URL, by way of a relay."""
    server, listener = urlsplit(url), socket.create_server(("127.0.0.1", 0))

    def forward(source: socket.socket, target: socket.socket, delay: float) -> None:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 16):
            due = time.perf_counter() + delay
            # A sleep would overshoot.
            while time.perf_counter() < due:
                os.sched_yield()
            target.sendall(data)
        target.close()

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--firndb", type=Path, default=Path("target/release/firndb"), help="the program")
    parser.add_argument("--coordinators", type=int, default=4, help="how many commit at once")
    arguments = parser.parse_args()
    url = f"{os.environ['FIRNDB_TEST_CATALOG']}?schema=bench_{uuid.uuid4().hex}"
    columns = []
    with tempfile.TemporaryDirectory() as scratch:
        for catalog in (None, url, delaying_relay(url)):
            writers = [coordinator(arguments.firndb, Path(scratch), catalog) for _ in range(arguments.coordinators)]
            columns.append([*milliseconds(writers[0]), commits_a_second(writers)])
            for firndb in writers:
                firndb.close()
    *statements, rates = zip(*columns, strict=True)
    print(f"| | SQLite | PostgreSQL | {DELAY_SECONDS * 1000:g} ms away | Round trips |\n|---|--:|--:|--:|--:|")
    for name, (local, near, far) in zip(STATEMENTS, statements, strict=True):
        print(f"| {name}, ms | {local:.2f} | {near:.2f} | {far:.1f} | {(far - near) / DELAY_SECONDS / 1000:.0f} |")
    trips = (1 / rates[2] - 1 / rates[1]) / DELAY_SECONDS
    print(f"| commits a second | {' | '.join(f'{rate:.0f}' for rate in rates)} | {trips:.0f} |")


if __name__ == "__main__":
    main()
