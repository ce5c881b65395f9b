#!/usr/bin/env python3
"""Counts the requests of queries on a database in a bucket, and times them against the same database on local disk.

    cargo build --release --features object-storage
    AWS_ENDPOINT=http://127.0.0.1:8333 AWS_ALLOW_HTTP=true AWS_ACCESS_KEY_ID=… AWS_SECRET_ACCESS_KEY=… \\
        python benches/object_storage.py s3://bucket

The rows have the columns and ranges of TPC-H's lineitem, in order of shipping. Requests are counted by a relay in front
of the server, so the endpoint must be plain HTTP. Each query runs first with an empty disk cache. Then, with the result
cache off, new processes run it twice, on each database in turn: once from disk and once from memory. Medians count.
"""

import argparse
import json
import os
import re
import shutil
import socket
import socketserver
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

LOAD = """CREATE TABLE lineitem DATA_RETENTION_TIME_IN_DAYS = 0 FAILSAFE_DAYS = 0 AS SELECT
    FLOOR(n / 4)::INT orderkey, ABS(HASH(n, 1)) % 200000 partkey, ABS(HASH(n, 2)) % 10000 suppkey,
    (1 + ABS(HASH(n, 3)) % 50)::NUMBER(15, 2) quantity, (900 + ABS(HASH(n, 4)) % 10000000 * 0.01)::NUMBER(15, 2) price,
    (ABS(HASH(n, 5)) % 11 * 0.01)::NUMBER(15, 2) discount, (ABS(HASH(n, 6)) % 9 * 0.01)::NUMBER(15, 2) tax,
    DECODE(ABS(HASH(n, 7)) % 3, 0, 'A', 1, 'N', 'R') returnflag, IFF(n * 2 < {rows}, 'F', 'O') linestatus,
    DATEADD(day, FLOOR(n * 2526 / {rows})::INT, '1992-01-02'::DATE) shipdate, HASH(n, 8)::VARCHAR remark
    FROM (SELECT SEQ8() n FROM TABLE(GENERATOR(ROWCOUNT => {rows})))"""
QUERIES = {
    "Q1": """SELECT returnflag, linestatus, SUM(quantity), SUM(price), SUM(price * (1 - discount)),
        SUM(price * (1 - discount) * (1 + tax)), AVG(quantity), AVG(price), AVG(discount), COUNT(*)
        FROM lineitem WHERE shipdate <= '1998-09-02' GROUP BY 1, 2 ORDER BY 1, 2""",
    "Q6": """SELECT SUM(price * discount) FROM lineitem WHERE shipdate >= '1994-01-01' AND shipdate < '1995-01-01'
        AND discount BETWEEN 0.05 AND 0.07 AND quantity < 24""",
    "one week": "SELECT COUNT(*), SUM(price) FROM lineitem WHERE shipdate BETWEEN '1995-03-01' AND '1995-03-07'",
    "one order": "SELECT * FROM lineitem WHERE orderkey = 4242 ORDER BY partkey, suppkey",
}
REQUEST = re.compile(rb"^[A-Z]{3,6} (/\S*) HTTP/1\.1\r\n")

Answer = dict[str, Any]


class Relay(socketserver.ThreadingTCPServer):
    """Passes bytes on to the server, and notes each request's target and the size of the replies."""

    daemon_threads = True

    def __init__(self, host: str, port: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.upstream = (host, port)
        self.targets: list[bytes] = []
        self.reply_sizes: list[int] = []
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        with socket.create_connection(self.upstream) as server, suppress(OSError):
            threading.Thread(target=self.pass_replies, args=(server, request), daemon=True).start()
            while piece := request.recv(1 << 20):
                self.targets.extend(REQUEST.findall(piece))
                server.sendall(piece)
            server.shutdown(socket.SHUT_RDWR)

    def pass_replies(self, server: socket.socket, client: socket.socket) -> None:
        with suppress(OSError):
            while piece := server.recv(1 << 20):
                self.reply_sizes.append(len(piece))
                client.sendall(piece)

    def take_counts(self) -> tuple[int, int, int]:
        """Requests, distinct objects and bytes received, since the last call."""
        counts = len(self.targets), len(set(self.targets)), sum(self.reply_sizes)
        self.targets, self.reply_sizes = [], []
        return counts


def run(command: list[str], statements: list[str]) -> list[tuple[Answer, float]]:
    """Each statement's answer and seconds, in one new process."""
    answers = []
    with subprocess.Popen([*command, "--format", "json"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdin and process.stdout
        for statement in ["ALTER SESSION SET USE_CACHED_RESULT = FALSE", "SELECT 1", *statements]:
            start = time.perf_counter()
            process.stdin.write(f"{statement};\n".encode())
            process.stdin.flush()
            answer = json.loads(process.stdout.readline(), parse_float=str)
            answers.append((answer, time.perf_counter() - start))
            if "error" in answer:
                sys.exit(f"{statement}: {answer['error']}")
    return answers[2:]


def compare(name: str, local: list[str], bucket: list[str], relay: Relay, repeats: int) -> None:
    shutil.rmtree(Path(bucket[1]) / "cache")
    relay.take_counts()
    [(first, _)] = run(bucket, [QUERIES[name]])
    requests, objects, received = relay.take_counts()
    rounds = [[run(command, [QUERIES[name]] * 2) for command in (local, bucket)] for _ in range(repeats)]
    if any(answer["rows"] != first["rows"] for both in rounds for runs in both for answer, _ in runs):
        sys.exit(f"the answers to {name} differ")
    cells = [name, "{partitions_scanned} of {partitions_total}".format(**first["stats"])]
    cells += [str(objects), str(requests), f"{received / 1e6:.1f}", str(relay.take_counts()[0])]
    for position in (0, 1):
        on_disk, in_bucket = (statistics.median(both[side][position][1] for both in rounds) for side in (0, 1))
        cells.append(f"{on_disk * 1e3:.1f} / {in_bucket * 1e3:.1f} ms ({in_bucket / on_disk:.2f})")
    print("|", " | ".join(cells), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("storage", help="a bucket's URL; what is written there is deleted at the end")
    parser.add_argument("--program", default=str(Path(__file__).parent.parent / "target/release/firndb"))
    parser.add_argument("--rows", type=int, default=6_000_000)
    parser.add_argument("--repeats", type=int, default=15)
    arguments = parser.parse_args()
    endpoint = urlsplit(os.environ.get("AWS_ENDPOINT", ""))
    if endpoint.scheme != "http" or not endpoint.hostname or "AWS_ACCESS_KEY_ID" not in os.environ:
        sys.exit("set AWS_ENDPOINT to an http:// address, and AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY to its keys")
    relay = Relay(endpoint.hostname, endpoint.port or 80)
    os.environ["AWS_ENDPOINT"] = f"http://127.0.0.1:{relay.server_address[1]}"
    with tempfile.TemporaryDirectory() as folder:
        local = [arguments.program, f"{folder}/local"]
        bucket = [arguments.program, f"{folder}/bucket", "--storage", arguments.storage]
        loads = [run(command, [LOAD.format(rows=arguments.rows)])[0][1] for command in (local, bucket)]
        print(f"Made {arguments.rows:,} rows in {loads[0]:.1f} s locally, and in {loads[1]:.1f} s in the bucket.\n")
        print("| Query | Partitions | Objects | Requests | MB | Requests when repeated ", end="")
        print("| From disk, local / bucket | From memory, local / bucket |\n" + "|---" * 8 + "|")
        try:
            for name in QUERIES:
                compare(name, local, bucket, relay, arguments.repeats)
        finally:
            run(bucket, ["DROP TABLE lineitem", "VACUUM"])


if __name__ == "__main__":
    main()
