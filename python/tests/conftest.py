import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path

import firndb
import pytest


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "db"


@pytest.fixture
def con(path: Path) -> Iterator[firndb.Connection]:
    with firndb.connect(path) as connection:
        yield connection


@pytest.fixture
def run_python(tmp_path: Path) -> Callable[[str], str]:
    """Runs a script in a process of its own, and gives what it printed. The timeout only keeps a hang from lasting."""

    def run(script: str) -> str:
        command = [sys.executable, "-W", "ignore", "-c", textwrap.dedent(script)]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
        assert (ended.returncode, ended.stderr) == (0, "")
        return ended.stdout

    return run
