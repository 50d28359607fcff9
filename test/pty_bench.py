"""A program in a real pseudo-terminal, and the screen that a user would see."""

import os
import pty
import select
import subprocess
import sys
import termios
import time
from contextlib import suppress

import psutil
import pyte

# Makes the terminal the controlling one, so that a typed Ctrl-C becomes a signal.
TAKE_TERMINAL = (
    "import fcntl, os, sys, termios; fcntl.ioctl(0, termios.TIOCSCTTY, 0); "
    "os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"
)


class Terminal:
    def __init__(self, folder, *arguments, columns=100, stdout=None):
        self.keys, self.device = pty.openpty()
        self.screen = pyte.Screen(columns, 60)
        self._stream = pyte.ByteStream(self.screen)
        self.modes = termios.tcgetattr(self.device)
        self.process = psutil.Popen(
            [sys.executable, "-c", TAKE_TERMINAL, *map(str, arguments)],
            cwd=folder,
            env=os.environ | {"TERM": "xterm", "COLUMNS": str(columns), "LINES": "60"},
            stdin=self.device,
            stdout=stdout or self.device,
            stderr=self.device,
            start_new_session=True,
        )

    @property
    def lines(self):
        return [line.rstrip() for line in self.screen.display if line.strip()]

    @property
    def text(self):
        return "\n".join(self.lines)

    def read(self, seconds=0.05):
        if ready := select.select([self.keys], [], [], seconds)[0]:
            self._stream.feed(os.read(self.keys, 2**16))
        return bool(ready)

    def until(self, condition):
        deadline = time.monotonic() + 300  # A first run compiles.
        while not condition():
            assert time.monotonic() < deadline, self.text
            self.read()

    def shows(self, *texts):
        self.until(lambda: all(text in self.text for text in texts) or not self._is_alive())
        assert all(text in self.text for text in texts), self.text

    def type(self, keys):
        os.write(self.keys, keys.encode())

    def finish(self):
        """Return the exit status, having checked that the terminal is left as it was found."""
        self.until(lambda: not self._is_alive())
        assert "──" not in self.text
        assert not self.screen.cursor.hidden
        assert self.screen.cursor.attrs.fg == "default"
        assert termios.tcgetattr(self.device) == self.modes
        return self.process.returncode

    def _is_alive(self):
        return self.process.poll() is None or self.read()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(psutil.NoSuchProcess):
            for member in [*self.process.children(recursive=True), self.process]:
                member.kill()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(5)
        os.close(self.keys)
        os.close(self.device)
