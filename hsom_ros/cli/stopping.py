"""Ending a long command in good order, however it is asked to."""

import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def stopping_once() -> Iterator[None]:
    """Let kill and a closed terminal act as Ctrl-C. A repeat is ignored, so that saving ends."""
    names = ("SIGINT", "SIGTERM", "SIGHUP")
    known = [getattr(signal, name) for name in names if hasattr(signal, name)]
    heeded = [number for number in known if signal.getsignal(number) != signal.SIG_IGN]  # nohup

    def stop(*_: object) -> None:
        for number in heeded:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    with ExitStack() as undo:
        for number in heeded:
            undo.callback(signal.signal, number, signal.signal(number, stop))
        yield
