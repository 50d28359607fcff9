"""The lock that keeps a save from seeing a model in the middle of a change."""

import threading
from _thread import RLock
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

MethodT = TypeVar("MethodT", bound=Callable[..., Any])


class StateLock(RLock):  # type: ignore[misc]
    """A step holds it in a plain `with`, which runs no Python. Longer calls are `in_turn`."""

    def __init__(self) -> None:
        self.next_in_line = threading.RLock()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return type(self), ()  # A copy of a model gets a lock of its own.


def in_turn(method: MethodT) -> MethodT:
    """Hold the model's `_lock` through `method`, after any thread that is waiting for it.

    Python's locks are not fair, so a loop of long calls would otherwise keep a save out for good.
    """

    @wraps(method)
    def locked(self: Any, *arguments: Any, **keywords: Any) -> Any:
        lock = self._lock
        if lock._is_owned():
            return method(self, *arguments, **keywords)
        try:
            with lock.next_in_line:
                lock.acquire()
            return method(self, *arguments, **keywords)
        finally:
            if lock._is_owned():  # Ctrl-C can come before it is.
                lock.release()

    return cast(MethodT, locked)
