"""Signals as a request to stop, so that a run ends between two ticks."""

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def stop_signals() -> Iterator[list[int]]:
    """Yield a list to which Ctrl-C, a kill and a closed terminal each add their signal."""
    heard: list[int] = []
    with ExitStack() as undo:
        hears_signals = threading.current_thread() is threading.main_thread()
        for name in ("SIGINT", "SIGTERM", "SIGHUP") if hears_signals else ():
            number = getattr(signal, name, None)
            under_nohup = name == "SIGHUP" and number and signal.getsignal(number) == signal.SIG_IGN
            if number and not under_nohup:
                previous = signal.signal(number, lambda number, _: heard.append(number))
                undo.callback(signal.signal, number, previous)
        yield heard
