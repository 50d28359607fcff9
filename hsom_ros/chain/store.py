"""The folder in which one run keeps its checkpoints."""

import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hsom_ros.chain.earlier import set_aside
from hsom_ros.core.checkpoints import write_checkpoint
from hsom_ros.core.errors import InputError
from hsom_ros.core.modelfile import ModelFile, write_model

_LOCK = ".in_use"


def check_writable(folder: Path) -> None:
    """Make `folder` if need be, and raise OSError if no file can be made in it."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


class Store:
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
