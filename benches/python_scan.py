"""Times a scan into Arrow from Python and from Rust, in turns and on one table.

    pip install . && python benches/python_scan.py

It also times what only Python does: starting a scan of no rows, and handing scanned batches to pyarrow.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable

import firndb

CREATE = """
    CREATE TABLE t AS
    SELECT n AS id, HASH(n) % 200000 AS part, (HASH(n, 1) % 10000000 / 100)::NUMBER(15, 2) AS price,
        '2026-01-01'::DATE + n % 2000 AS day, HASH(n, 2) / 1e19::FLOAT AS weight, 'mode ' || n % 7 AS mode,
        MD5(n) AS note
    FROM (SELECT SEQ8() AS n FROM TABLE(GENERATOR(ROWCOUNT => ?)))"""


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    result = work()
    elapsed = time.perf_counter() - started
    del result
    return elapsed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=6_000_000)
    parser.add_argument("--repeats", type=int, default=21)
    parser.add_argument("--rust", default="cargo bench --quiet --bench whole_scan --", help="the Rust side's command")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory, firndb.connect(directory) as con:
        con.execute(CREATE, [options.rows])
        table = con.table("t")
        command = [*options.rust.split(), directory]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as rust:

            def from_rust() -> float:
                assert rust.stdin and rust.stdout
                print(options.rows, file=rust.stdin, flush=True)
                return float(rust.stdout.readline())

            kept = table.scan()
            batches = len(kept.to_arrow().to_batches())
            assert kept.to_arrow().num_rows == options.rows
            from_rust()
            sides: dict[str, Callable[[], float]] = {
                "Rust": from_rust,
                "Python": lambda: seconds(lambda: table.scan().to_arrow()),
                "Python, no rows": lambda: seconds(lambda: table.scan(filter=firndb.col("id") < 0).to_arrow()),
                "Python, handing over": lambda: seconds(kept.to_arrow),
            }
            rounds = [{name: measure() for name, measure in sides.items()} for _ in range(options.repeats)]

    medians = {name: statistics.median(times[name] for times in rounds) for name in sides}
    print(f"{options.rows} rows in {batches} batches, median of {options.repeats} warm scans")
    for name, median in medians.items():
        print(f"{name:21} {median * 1000:10.3f} ms")
    print(f"{'Python / Rust':21} {medians['Python'] / medians['Rust']:10.3f}")


if __name__ == "__main__":
    main()
