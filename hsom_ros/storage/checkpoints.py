"""Saving a model every so often, from the loop that steps it."""

import logging
import threading
import time
from pathlib import Path
from typing import Any

from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import whole_number
from hsom_ros.storage.checkpoint_store import CheckpointStore, ForeignCheckpoints, why_not_saved
from hsom_ros.storage.model_file import PathLike, checksum_of

logger = logging.getLogger("hsom_ros")


class Checkpoints:
    """Saves `model` in `folder` every so many seconds, on request, and as the `with` block ends.

    `hsom_ros.load(folder)` opens the newest checkpoint that is whole. A folder that holds
    checkpoints is refused, unless `model` wrote the newest or was loaded from it.
    """

    def __init__(self, model: Any, folder: PathLike, every: float = 60.0, keep: int = 3) -> None:
        if not (isinstance(every, int | float) and every >= 0):
            raise InputError(f"every must be a number of seconds, not {brief(every)}.")
        self.model, self.folder, self.every = model, Path(folder), float(every)
        self.keep = whole_number("keep", keep, 1, 10_000)
        self._due_at = time.monotonic() + self.every
        self._saving = threading.RLock()
        self.store = CheckpointStore(self.folder, self.keep)
        if model is not None:
            self._refuse_others()

    def save(self) -> Path:
        """Save now, and return the file. A failure raises OSError and harms no earlier file."""
        with self._saving:
            try:
                self._refuse_others()
                return self.store.write(self._write)
            finally:
                self._due_at = time.monotonic() + self.every

    def save_if_due(self) -> Path | None:
        """Call this between steps. A failure is logged, so that the run goes on."""
        return self._try_to_save() if time.monotonic() >= self._due_at else None

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.save()
        else:  # A failed save must not hide why the run ended.
            self._try_to_save()

    def _try_to_save(self) -> Path | None:
        try:
            return self.save()
        except OSError as error:
            logger.error(why_not_saved(error))
        except ForeignCheckpoints as error:
            logger.error(error)
        return None

    def _write(self, path: Path) -> None:
        try:
            self.model.save(path)
        finally:  # Ctrl-C may come when the file is already there.
            self.store.own.update(filter(None, [checksum_of(path)]))

    def _refuse_others(self) -> None:
        checksums: dict[str, set[str]] = getattr(self.model, "_checksums", {})
        self.store.own.update(*checksums.values())
        self.store.refuse_others()
        checksums[str(self.folder.absolute())] = self.store.own  # For the next `Checkpoints` there.
