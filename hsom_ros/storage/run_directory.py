"""The folder in which one run keeps its checkpoints."""

import re
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hsom_ros.common.errors import InputError
from hsom_ros.storage.checkpoints import checkpoints_in, write_checkpoint
from hsom_ros.storage.model_file import ModelFile, read_model, write_model

_LOCK = ".in_use"


def check_writable(folder: Path) -> None:
    """Make `folder` if need be, and raise OSError if no file can be made in it."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


class RunDirectory:
    """`notes` go into the description of each file.

    Unless the run has `resumed` from them, the checkpoints that are there are set aside. That waits
    for the first save, so that a start that fails changes nothing.
    """

    def __init__(self, folder: Path, keep: int, notes: dict[str, Any], *, resumed: bool) -> None:
        self.folder, self._keep, self._notes = folder.absolute(), keep, notes
        self._owns_files, self._undo = resumed, ExitStack()

    def open(self) -> None:
        """Claim the folder. Raises OSError if nothing can be written there."""
        try:
            check_writable(self.folder)
            self._undo.enter_context(FileLock(self.folder / _LOCK, timeout=0))
        except Timeout:
            raise InputError(
                f"Another run keeps its checkpoints in {self.folder}. Stop it, or give this one "
                "its own namespace or its own folder for checkpoints."
            ) from None
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(self.folder)) from None
        self._undo.callback(self._tidy)

    def write(self, model: ModelFile) -> Path:
        if not self._owns_files:
            set_aside(self.folder)
            self._owns_files = True
        noted = model._replace(description=model.description | self._notes)
        return write_checkpoint(self.folder, partial(write_model, model=noted), self._keep)

    def close(self) -> None:
        self._undo.close()

    def _tidy(self) -> None:
        with suppress(OSError):
            (self.folder / _LOCK).unlink()
            self.folder.rmdir()  # Only if the run saved nothing.


KEPT = 3


def next_earlier(folder: Path) -> Path:
    return folder / f"earlier_{max(_numbers(folder), default=0) + 1}"


def set_aside(folder: Path) -> None:
    """Move the checkpoints, if any, to `next_earlier`, and keep the last few such folders."""
    if not (files := checkpoints_in(folder)):
        return
    earlier = next_earlier(folder)
    earlier.mkdir()
    for path in reversed(files):  # The newest last, so that a crash leaves it to carry on from.
        path.rename(earlier / path.name)
    for number in _numbers(folder)[:-KEPT]:
        _discard(folder / f"earlier_{number}")


def _numbers(folder: Path) -> list[int]:
    names = (re.fullmatch(r"earlier_([1-9][0-9]*)", path.name) for path in folder.glob("earlier_*"))
    return sorted(int(name[1]) for name in names if name)


def _discard(earlier: Path) -> None:
    """Remove only what a graph wrote."""
    if earlier.is_symlink():
        return
    for path in checkpoints_in(earlier):
        with suppress(InputError):
            if "run" in read_model(path).description:
                path.unlink()
    with suppress(OSError):
        earlier.rmdir()
