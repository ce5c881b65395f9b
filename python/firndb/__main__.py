"""The `firndb` program."""

import signal
import sys
from pathlib import Path

from . import _native

# Starts this same package, where `-m firndb` would look in the current directory first.
_START = "import sys; sys.path[0] = sys.argv.pop(1); from firndb.__main__ import main; sys.exit(main())"


def main() -> int:
    # Python's own handler would only set a flag, which nothing reads until the program has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    own_command = [sys.executable, "-c", _START, str(Path(__file__).absolute().parent.parent)]
    return _native.run_program(["firndb", *sys.argv[1:]], own_command)


if __name__ == "__main__":
    sys.exit(main())
