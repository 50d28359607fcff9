"""Ctrl-C, `kill` and a closed terminal as one request to stop, so that a run can save first."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def stop_signals(*, ctrl_z: bool = False) -> Iterator[list[int]]:
    """Yield a list to which each request adds its signal, for a loop to check between steps.

    With `ctrl_z`, that is a request too: a suspended process could not stop what it moves.
    """
    heard: list[int] = []
    with _on_stop(heard.append, *[signal.SIGTSTP] if ctrl_z else []):
        yield heard


@contextmanager
def stopping_once() -> Iterator[None]:
    """Raise KeyboardInterrupt at the first request. Later ones are ignored, so that saving ends."""
    heard: list[int] = []

    def interrupt(number: int) -> None:
        heard.append(number)
        if len(heard) == 1:
            raise KeyboardInterrupt

    with _on_stop(interrupt):
        yield


@contextmanager
def _on_stop(handle: Callable[[int], object], *others: int) -> Iterator[None]:
    numbers = [signal.SIGINT, signal.SIGTERM, *others]
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # nohup
        numbers.append(signal.SIGHUP)
    with ExitStack() as undo:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            previous = signal.signal(number, lambda number, _: handle(number))
            undo.callback(signal.signal, number, previous)
        yield
