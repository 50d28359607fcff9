"""The running program's side of the live view.

A process of its own, `screen`, draws the view. It is given all that this one and its children
write to the terminal, so nothing tears the view, and a blocked terminal or a slow drawing never
holds up a tick. Facts for the view travel among those lines, each behind `RECORD`.
"""

import json
import os
import signal
import stat
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

RECORD = "\x1e"  # ASCII's record separator, which `printable` keeps out of any log line.
END = "end"
_STDOUT, _STDERR = 1, 2
_IS_SHOWN = "HSOM_LIVE_VIEW"  # In the environment, so that child processes know it too.


def has_terminal() -> bool:
    """Return whether a view can be drawn. What reads a pipe may write to the same terminal."""
    if os.name != "posix" or os.environ.get("TERM") in ("dumb", "unknown"):
        return False
    return os.isatty(_STDERR) and not stat.S_ISFIFO(os.fstat(_STDOUT).st_mode)


def is_shown() -> bool:
    """Return whether this process runs inside `live_view`."""
    return _IS_SHOWN in os.environ


def show(panel: str, **facts: Any) -> None:
    """Give the view new facts for one of `panels.PANELS`. Only for use while `is_shown`."""
    with suppress(OSError):  # A run outlives its view.
        os.write(_STDERR, f"{RECORD}{json.dumps([panel, facts])}\n".encode())


@contextmanager
def live_view(wanted: bool = True) -> Iterator[None]:
    """Keep a view below the program's output, if that goes to a terminal."""
    with ExitStack() as undo:
        if wanted and has_terminal():
            screen = undo.enter_context(_start_screen())
            assert screen.stdin
            for number, stream in ((_STDOUT, sys.stdout), (_STDERR, sys.stderr)):
                if os.isatty(number):
                    stream.flush()
                    terminal = os.dup(number)
                    undo.callback(os.close, terminal)
                    undo.callback(os.dup2, terminal, number)
                    os.dup2(screen.stdin.fileno(), number)
            os.environ[_IS_SHOWN] = "1"
            undo.callback(os.environ.pop, _IS_SHOWN)
            undo.callback(show, END)
        yield


def _start_screen() -> "subprocess.Popen[bytes]":
    # It inherits the mask, and so stays to show what the program says as it stops.
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    try:
        command = [sys.executable, "-m", "hsom_ros.viewing.screen"]
        # Python would import from the user's folder first, if it started there.
        home = Path(__file__).parents[2]
        return subprocess.Popen(command, cwd=home, stdin=subprocess.PIPE, stdout=_STDERR)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
