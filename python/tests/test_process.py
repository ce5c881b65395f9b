"""Threads, signals, forks, the program and the manual's examples."""

import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import firndb
import pyarrow as pa
import pytest

ROOT = Path(__file__).parents[2]
ENDLESS = "SELECT MAX(n) FROM (SELECT SEQ8() AS n FROM TABLE(GENERATOR(ROWCOUNT => 1e15)))"


def test_other_threads_run_during_a_statement_and_can_interrupt_it(con):
    with ThreadPoolExecutor() as threads:
        running = threads.submit(con.sql, ENDLESS)
        while not running.done():
            con.interrupt()
    assert isinstance(running.exception(), firndb.CancelledError)
    assert con.sql("SELECT 1").fetchall() == [(1,)]


def test_threads_share_a_connection(con):
    table = con.create_table("t", pa.schema({"n": pa.int64()}))

    def write(n):
        table.append({"n": [n]})
        return con.execute("SELECT COUNT(*) FROM t WHERE n = ?", [n]).fetchone()

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(write, range(20))) == [(1,)] * 20


@pytest.mark.parametrize(
    "work",
    [
        "con.sql('SELECT SUM(n) FROM endless')",
        "con.sql('SELECT * FROM endless WHERE n % 1000 = 0').to_arrow()",
        "con.execute('INSERT INTO t SELECT * FROM endless')",
        "table.append(endless)",
        "other.execute('BEGIN'), other.execute('DELETE FROM t'), Timer(0.2, interrupt).start(), table.overwrite([])",
    ],
)
def test_ctrl_c_cancels_the_work_and_leaves_the_connection_usable(run_python, work):
    printed = run_python(f"""
        import itertools, os, signal, firndb, pyarrow as pa
        from threading import Timer

        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt():
            os.kill(os.getpid(), signal.SIGINT)

        def batches():
            batch = pa.record_batch({{"n": [0] * 1000}})
            for count in itertools.count():
                if count == 100:
                    interrupt()
                yield batch

        con = firndb.connect("db")
        table, other = con.create_table("t", {{"n": [1]}}), con.new_session()
        endless = pa.RecordBatchReader.from_batches(table.schema, batches())
        con.register("endless", endless)
        try:
            {work}
        except KeyboardInterrupt:
            print(con.sql("SELECT * FROM t").fetchall())
    """)
    assert printed == "[(1,)]\n"


def test_a_forked_child_must_connect_again_and_leaves_its_parent_alone(run_python):
    printed = run_python("""
        import os, sys, firndb

        con = firndb.connect("db")
        table, service = con.create_table("t", {"n": [1]}), con.start_service(poll_interval=3600)
        service.catch_up()
        con.executescript("BEGIN; UPDATE t SET n = 2")
        result = table.scan()
        if os.fork() == 0:
            for use in (lambda: con.execute("SELECT 1"), con.commit, table.scan, result.to_arrow):
                try:
                    use()
                except firndb.InterfaceError as error:
                    print("forked" in str(error))
            con.close()
            print(firndb.connect("db").sql("SELECT SUM(n) FROM t JOIN t AS u USING (n)").fetchall())
            sys.exit()
        assert os.wait()[1] == 0
        con.commit()
        print(table.scan().fetchall())
    """)
    assert printed.split() == ["True"] * 4 + ["[(1,)]", "[(2,)]"]


def test_a_childs_commits_outlast_its_parents_connection(run_python):
    printed = run_python("""
        import os, firndb

        con = firndb.connect("db")
        con.execute("CREATE TABLE t (n INT)")
        connected, closed = os.pipe(), os.pipe()
        if os.fork() == 0:
            own = firndb.connect("db")
            own.execute("INSERT INTO t VALUES (1)")
            os.write(connected[1], b".")
            os.read(closed[0], 1)
            own.execute("INSERT INTO t VALUES (2)")
            os._exit(0)
        os.close(connected[1])
        os.read(connected[0], 1)
        con.close()
        os.write(closed[1], b".")
        assert os.wait()[1] == 0
        print(firndb.connect("db").sql("SELECT n FROM t ORDER BY n").fetchall())
    """)
    assert printed == "[(1,), (2,)]\n"


def test_python_can_exit_while_a_query_is_reading_from_it(run_python):
    printed = run_python("""
        import itertools, firndb, pyarrow as pa

        batch = pa.record_batch({"n": range(70_000)})
        later = (batch.slice(0, 0) for _ in itertools.count())
        con = firndb.connect("db")
        con.register("endless", pa.RecordBatchReader.from_batches(batch.schema, itertools.chain([batch], later)))
        cursor = con.execute("SELECT * FROM endless")
        print(cursor.fetchone())
    """)
    assert printed == "(0,)\n"


def test_a_panic_is_an_ordinary_exception(con):
    # Two bytes of which neither is a variant, under the mark of the engine's own encoding.
    layout = con.sql("SELECT 1::VARIANT").schema.field(0).type
    damaged = pa.array([(b"\xff", b"\xff")], layout)
    with pytest.raises(firndb.InternalError, match="please report"):
        firndb._native.json_texts(damaged)
    with pytest.raises(firndb.DataError, match="not a valid Parquet variant"):
        con.create_table("t", {"doc": damaged})


def test_the_package_provides_the_program(path):
    program = Path(sys.executable).with_name("firndb")
    ran = subprocess.run(
        [program, path, "--format", "csv", "-c", "SELECT 1 AS n; SELECT x"], capture_output=True, check=False
    )
    assert (ran.returncode, ran.stdout, b"X" in ran.stderr) == (1, b"N\n1\n", True)
    loaded = "import sys, firndb.__main__; print('pyarrow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", loaded]) == b"False\n"


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_examples_run(run_python, page):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert any("assert" in example for example in examples)
    run_python("\n".join(examples))
