"""The program on a terminal."""

import os
import pty
import re
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

PATIENCE_SECONDS = 120


class Terminal:
    def __init__(self, folder: Path, *arguments: str, stdout: int | None = None) -> None:
        self.screen, own_end = pty.openpty()
        self.process = subprocess.Popen(
            [Path(sys.executable).with_name("firndb"), folder / "db", *arguments],
            stdin=own_end,
            stdout=stdout or own_end,
            stderr=own_end,
            start_new_session=True,
            env={**os.environ, "TERM": "xterm", "XDG_STATE_HOME": str(folder)},
        )
        os.close(own_end)
        self.unread = b""

    def expect(self, pattern: str) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (found := re.search(pattern.encode(), self.unread)):
            left = deadline - time.monotonic()
            assert left > 0 and select.select([self.screen], [], [], left)[0], self.unread
            self.unread += os.read(self.screen, 4096)
        self.unread = self.unread[found.end() :]

    def enter(self, line: str) -> None:
        self.expect("> ")
        os.write(self.screen, f"{line}\r".encode())


@pytest.fixture
def start(tmp_path: Path) -> Iterator[Callable[..., Terminal]]:
    terminals: list[Terminal] = []

    def start(*arguments: str, stdout: int | None = None) -> Terminal:
        terminals.append(Terminal(tmp_path, *arguments, stdout=stdout))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.screen)


def test_the_shell_says_that_a_database_is_new_and_answers_other_shells_commands(start):
    shell = start()
    shell.expect("created a new database")
    shell.enter(".tables")
    shell.expect("SHOW TABLES")
    shell.enter("exit")
    assert shell.process.wait() == 0


def test_a_statement_that_waits_for_a_lock_says_so_and_can_be_cancelled(start):
    holder = start()
    holder.enter("CREATE TABLE t AS SELECT 1 AS n; BEGIN; UPDATE t SET n = 2;")
    holder.expect(r"firndb\*")
    shell, script = start(), start("-c", "DELETE FROM t")
    shell.enter("DELETE FROM t;")
    for waiter in (shell, script):
        waiter.expect("table T is locked by another transaction")
    shell.process.send_signal(signal.SIGINT)
    shell.expect("cancelled and changed nothing")
    holder.enter("COMMIT;")
    assert script.process.wait() == 0


def test_a_second_ctrl_c_ends_a_shell_whose_statement_does_not_stop(start):
    shell = start("--format", "csv", stdout=subprocess.PIPE)
    os.write(shell.screen, b"SELECT REPEAT(CHR(35), 4000000) AS long;\r")
    # Once the row has begun, the statement waits for room in a pipe that is never emptied.
    while shell.process.stdout.read(1) not in (b"#", b""):
        pass
    shell.process.send_signal(signal.SIGINT)
    shell.expect("Ctrl-C again")
    shell.process.send_signal(signal.SIGINT)
    assert shell.process.wait() == -signal.SIGINT
