"""The process that draws the live view: log lines scroll by, and the panels stay below them."""

import json
import os
import signal
import sys
import threading
import time
from collections import deque
from contextlib import suppress
from typing import Any

from rich.console import Console
from rich.live import Live
from rich.text import Text

from hsom_ros.common.text import printable
from hsom_ros.views.panels import PANELS, draw_view
from hsom_ros.views.terminal import END, RECORD

LINES_HELD = 10_000
"""The log lines that wait for a blocked terminal. Past that, the oldest are dropped."""

_LONGEST_LINE = 2**16
_LEVELS = {"[WARN]": "yellow", "[ERROR]": "red", "[FATAL]": "red"}


class Inbox:
    """Takes all that the program writes, whether or not the terminal takes any."""

    def __init__(self) -> None:
        self.lines: deque[tuple[int, str]] = deque(maxlen=LINES_HELD)
        self.facts: dict[str, tuple[float, dict[str, Any]]] = {}  # Each with when it came.
        self.changed = threading.Event()
        self.ended = False

    def fill(self) -> None:
        # Not sys.stdin, whose lock Python wants at exit, while this thread may still be reading.
        count, pipe = 0, os.fdopen(sys.stdin.fileno(), "rb", closefd=False)
        while END not in self.facts and (raw := pipe.readline(_LONGEST_LINE)):
            line = raw.decode(errors="replace").rstrip("\r\n")
            before, is_record, record = line.partition(RECORD)
            if is_record:
                with suppress(TypeError, ValueError):
                    panel, facts = json.loads(record)
                    self.facts[panel], line = (time.monotonic(), facts), before
            if line or not is_record:
                count += 1
                self.lines.append((count, line))
            self.changed.set()
        self.ended = True
        self.changed.set()


class _Console(Console):
    def show_cursor(self, show: bool = True) -> bool:
        """Leave it alone. Then not even Ctrl-Z or a kill leaves the terminal in another state."""
        return False


class Screen:
    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._printed = inbox, 0
        self._console = _Console(force_terminal=True, force_interactive=True)
        self._live: Live | None = None
        self.was_suspended = False

    def update(self, *, last: bool) -> None:
        if self.was_suspended:  # The shell has written since, so the old view cannot be erased.
            self.was_suspended, self._live = False, None
            self._console = _Console(force_terminal=True, force_interactive=True)
        now, heard = time.monotonic(), self._inbox.facts.copy()
        shown = {name: (now - heard[name][0], heard[name][1]) for name in PANELS if name in heard}
        if shown and not last and _in_foreground():
            self._draw(draw_view(shown, *self._console.size))
        elif self._live:
            self._live.stop()
            self._live = None
        if lines := self._new_lines():
            self._console.print(Text("\n").join(lines), soft_wrap=True)

    def _draw(self, view: Any) -> None:
        if not self._live:
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        self._live.update(view, refresh=True)

    def _new_lines(self) -> list[Text]:
        lines = []
        for _ in range(len(self._inbox.lines)):
            number, line = self._inbox.lines.popleft()
            if lost := number - self._printed - 1:
                lines.append(Text(f"{lost:,} lines were dropped while the terminal was blocked."))
            self._printed = number
            style = _LEVELS.get(line.partition(" ")[0], "")
            lines.append(Text(printable(line.expandtabs()), style))
        return lines


def _in_foreground() -> bool:
    try:
        return os.tcgetpgrp(sys.stdout.fileno()) == os.getpgrp()
    except OSError:  # It is not this session's terminal, so there are no jobs to tell apart.
        return True


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    inbox = Inbox()
    screen = Screen(inbox)
    signal.signal(signal.SIGCONT, lambda *_: setattr(screen, "was_suspended", True))
    threading.Thread(target=inbox.fill, daemon=True).start()
    last = False
    while not last:
        inbox.changed.wait(1.0)
        inbox.changed.clear()
        last = inbox.ended
        with suppress(OSError):  # The terminal has been closed.
            screen.update(last=last)
        time.sleep(0 if last else 0.05)


if __name__ == "__main__":
    main()
