"""Random queries must give DuckDB's answers. See "Against DuckDB" in docs/testing.md."""

import contextlib
import json
import os
import subprocess
import sys
import threading
from dataclasses import dataclass

import duckdb
import pytest
from random_queries import Grammar, Node, tables

PROGRAM = [os.environ["FIRNDB"]] if "FIRNDB" in os.environ else [sys.executable, "-m", "firndb"]
SEED = os.environ.get("FIRNDB_SEED", "0")
QUERIES = int(os.environ.get("FIRNDB_QUERIES", "150"))


class Refused(Exception):
    """One of the two does not claim to answer the query."""


@dataclass
class Fault:
    expected: list
    got: list | str  # Rows, or an error.

    def symptom(self) -> str:
        return self.got[:25] if isinstance(self.got, str) else "wrong rows"

    def __str__(self) -> str:
        return f"expected {str(self.expected)[:2000]}\ngot      {str(self.got)[:2000]}"


def filled_duckdb() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"threads": 1, "default_null_order": "nulls_last_on_asc_first_on_desc"})
    for statement in tables(for_firndb=False):
        connection.execute(statement)
    return connection


class Engines:
    def __init__(self, process: subprocess.Popen):
        self.process = process
        self.duckdb = filled_duckdb()
        for statement in ["alter session set use_cached_result = false", *tables(for_firndb=True)]:
            assert "error" not in (answer := self.ask(statement)), answer

    def ask(self, sql: str) -> dict:
        # This only keeps a hang from lasting.
        watchdog = threading.Timer(120, self.process.kill)
        watchdog.start()
        try:
            print(f"{sql};", file=self.process.stdin, flush=True)
            line = self.process.stdout.readline()
        finally:
            watchdog.cancel()
        assert line, f"the program died or hung on: {sql}"
        return json.loads(line)

    def expect(self, sql: str, optimised: bool) -> list:
        self.duckdb.execute(f"pragma {'enable' if optimised else 'disable'}_optimizer")
        try:
            return self.duckdb.execute(sql).fetchall()
        except duckdb.InternalException:
            # It would refuse every later query.
            self.duckdb = filled_duckdb()
            raise

    def compare(self, sql: str, ordered: bool) -> Fault | None:
        def arranged(rows):
            rows = list(map(tuple, rows))
            return rows if ordered else sorted(rows, key=lambda row: [(cell is None, cell) for cell in row])

        try:
            expected = arranged(self.expect(sql, optimised=True))
        except duckdb.Error as error:
            raise Refused(error) from None
        answer = self.ask(sql)
        if "Unsupported subquery type" in answer.get("error", ""):
            raise Refused(answer["error"])
        got = answer.get("error") or arranged(answer["rows"])
        # DuckDB's optimiser can be wrong too.
        with contextlib.suppress(duckdb.Error):
            if got != expected and "rows" in answer and got == arranged(self.expect(sql, optimised=False)):
                return None
        return None if got == expected else Fault(expected, got)

    def shrink(self, query: Node, ordered: bool, fault: Fault, tries: int = 80) -> Fault:
        """Simplifies the query in place, for as long as it fails in the same way."""
        for node in sorted(query.inside(), key=lambda node: -len(str(node))):
            alike = [inner for inner in node.inside() if node.kind and inner.kind == node.kind]
            for simpler in [*node.simpler, *alike[:2]]:
                if not tries or len(str(simpler)) >= len(str(node)) or node not in query.inside():
                    continue
                before, node.parts, tries = node.parts, (simpler,), tries - 1
                with contextlib.suppress(Refused):
                    now = self.compare(str(query), ordered)
                    if now and now.symptom() == fault.symptom():
                        fault = now
                        break
                node.parts = before
        return fault


@pytest.fixture
def engines(tmp_path):
    command = [*PROGRAM, tmp_path / "db", "--format", "json", "--keep-going"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8") as process:
        yield Engines(process)


def test_random_queries_give_duckdbs_answers(engines):
    refusals = []
    for number in range(QUERIES):
        query, ordered = Grammar(f"{SEED}/{number}").query()
        try:
            fault = engines.compare(str(query), ordered)
        except Refused as refusal:
            refusals.append(str(refusal))
            continue
        if fault:
            fault = engines.shrink(query, ordered, fault)
            script = "".join(f"{statement};\n" for statement in [*tables(for_firndb=True), query])
            pytest.fail(f"query {number} of seed {SEED}:\n{script}{fault}", pytrace=False)
    assert len(refusals) <= 2 + QUERIES // 20, refusals[:10]
