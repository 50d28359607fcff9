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
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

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
    with suppress(OSError):  # A node may outlive the command that started it.
        os.write(_STDERR, f"{RECORD}{json.dumps([panel, facts])}\n".encode())


@contextmanager
def live_view(wanted: bool = True) -> Iterator[None]:
    """Keep a view below the program's output, if that goes to a terminal."""
    with ExitStack() as undo:
        if wanted and has_terminal():
            pipe = undo.enter_context(_pipe_to_screen())
            for number, stream in ((_STDOUT, sys.stdout), (_STDERR, sys.stderr)):
                if os.isatty(number):
                    stream.flush()
                    terminal = os.dup(number)
                    undo.callback(os.close, terminal)
                    undo.callback(os.dup2, terminal, number)
                    os.dup2(pipe, number)
            os.environ[_IS_SHOWN] = "1"
            undo.callback(os.environ.pop, _IS_SHOWN)
            undo.callback(show, END)
        yield


@contextmanager
def _pipe_to_screen() -> Iterator[int]:
    read_end, write_end = os.pipe()
    streams = os.fdopen(read_end, "rb"), os.fdopen(os.dup(_STDERR), "wb", buffering=0)
    # The screen inherits the mask, and so stays to show what the program says as it stops.
    stops = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
    before = signal.pthread_sigmask(signal.SIG_BLOCK, stops)
    keeper = threading.Thread(target=_run_screen, args=streams, daemon=True)
    keeper.start()
    signal.pthread_sigmask(signal.SIG_SETMASK, before)
    try:
        yield write_end
    finally:
        os.close(write_end)
        keeper.join()


def _run_screen(pipe: BinaryIO, terminal: BinaryIO) -> None:
    """If the screen fails or is killed, the lines go on plain."""
    command = [sys.executable, "-m", "hsom_ros.views.screen"]
    home = Path(__file__).parents[2]  # Started in the user's folder, Python would import from it.
    with pipe, terminal:
        with suppress(OSError):
            if not subprocess.call(command, cwd=home, stdin=pipe, stdout=terminal, stderr=terminal):
                return
        for line in pipe:
            with suppress(OSError):
                terminal.write(line.partition(RECORD.encode())[0])
