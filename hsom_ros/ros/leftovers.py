"""The files that ROS leaves for each of our processes, which would pile up over restarts.

A process marks its own, and holds a lock on them. Later ones remove only what is marked and free.
"""

import fcntl
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LOGS_KEPT = 100
_SHARED_MEMORY, _MARK = Path("/dev/shm"), "hsom_ros."
_LOG = r"hsom_\d+_(\d+)\.log"
_SEGMENT = r"(fastrtps|fastdds)_[0-9a-f]{16}"


@contextmanager
def bounded_logs(folder: Path) -> Iterator[None]:
    """Rename the log that rclpy has opened to `hsom_PID_TIME.log`, and keep the last few such."""
    with ExitStack() as undo:
        with suppress(OSError):
            for path in _open_files():
                name = re.fullmatch(rf".+(_{os.getpid()}_\d+\.log)", path.name)
                if name and path.parent == folder.resolve():
                    fcntl.flock(undo.enter_context(path.open("rb")), fcntl.LOCK_SH)
                    path.rename(path.with_name(f"hsom{name[1]}"))
            names = (re.fullmatch(_LOG, path.name) for path in folder.glob("hsom_*"))
            logs = sorted((int(name[1]), folder / name[0]) for name in names if name)
            for _, path in logs[:-LOGS_KEPT]:
                with suppress(OSError):
                    if _is_free(path):
                        path.unlink()
        yield


@contextmanager
def reclaimed_shared_memory() -> Iterator[None]:
    """Mark the segments that Fast DDS has made here, and remove those of killed processes.

    Its ports are left alone: they are shared, and it uses their names again.
    """
    for mark in _SHARED_MEMORY.glob(f"{_MARK}*"):
        if name := re.fullmatch(_SEGMENT, mark.name.removeprefix(_MARK)):
            segment, lock = _SHARED_MEMORY / name[0], _SHARED_MEMORY / f"{name[0]}_el"
            with suppress(OSError):
                if not lock.exists() or _is_free(lock):
                    for path in segment, lock, mark:
                        path.unlink(missing_ok=True)
    marks = [
        path.with_name(_MARK + path.name.removesuffix("_el"))
        for path in _open_files()
        if path.parent == _SHARED_MEMORY and re.fullmatch(f"{_SEGMENT}_el", path.name)
    ]
    with suppress(OSError):
        for mark in marks:
            mark.touch()
    try:
        yield
    finally:
        for mark in marks:
            mark.unlink(missing_ok=True)


def _open_files() -> list[Path]:
    paths = []
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):  # Another thread has closed it.
            paths.append(link.readlink())
    return paths


def _is_free(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True
