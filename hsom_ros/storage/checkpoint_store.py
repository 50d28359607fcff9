"""A folder of checkpoints: `model.npz` is the newest, and a few numbered copies back it up.

Graphs, replays, training runs and `hsom_ros.Checkpoints` all keep theirs through this.
"""

import errno
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hsom_ros.common.errors import InputError
from hsom_ros.storage.atomic_files import check_writable, discard_drafts, replacing
from hsom_ros.storage.manifest import not_ours
from hsom_ros.storage.model_file import PathLike, checksum_of, is_model_file, read_model

NEWEST = "model.npz"
EARLIER_KEPT = 3  # Folders of checkpoints that were set aside.
_NUMBERED = r"checkpoint_([0-9]{6}|[1-9][0-9]{6,})\.npz"
_EARLIER = r"earlier_([1-9][0-9]*)"
_LOCK = ".in_use"

logger = logging.getLogger("hsom_ros")


class ForeignCheckpoints(InputError):
    """The folder holds what another model learned."""


class CheckpointStore:
    """Keeps the last `keep` checkpoints. `own` has the checksums of those that it may replace."""

    def __init__(self, folder: Path, keep: int = 3) -> None:
        self.folder, self._keep = folder, keep
        self.own: set[str] = set()

    def files(self) -> list[Path]:
        """Return the files that have a checkpoint's name, newest first."""
        paths = [self.folder / NEWEST, *self._numbered(_NUMBERED).values()]
        return [path for path in paths if os.path.lexists(path)]

    def newest(self) -> Path | None:
        """Return the newest whole checkpoint, or None if there is none. All damaged is an error."""
        faults = []
        for path in filter(Path.is_file, self.files()):
            try:
                read_model(path)
            except InputError as error:
                faults.append(error)
                continue
            if faults:
                logger.warning(f"{faults[0]} Using {path.name}.")
            return path
        if faults:
            raise faults[0]
        return None

    def write(self, save: Callable[[Path], object]) -> Path:
        """Have `save` write the next checkpoint, and return the newest's path."""
        self.folder.mkdir(parents=True, exist_ok=True)
        files, newest = self.files(), self.folder / NEWEST
        if newest in files and not any(map(is_model_file, files)):
            raise OSError(errno.EEXIST, "A file of another kind has that name", str(newest))
        self._discard_drafts()
        earlier = self._numbered(_NUMBERED)
        path = self.folder / f"checkpoint_{max(earlier, default=0) + 1:06}.npz"
        save(path)
        try:
            with path.open("rb") as source, replacing(newest) as target:
                shutil.copyfileobj(source, target)
        except OSError:  # Kept, such copies would fill what is left of the disk.
            path.unlink()
            raise
        for old in list(filter(is_model_file, earlier.values()))[self._keep - 1 :]:
            old.unlink()
        return newest

    def refuse_others(self) -> None:
        """Raise unless the newest whole checkpoint is in `own`. An older one would lose work."""
        files = self.files()
        self.own.intersection_update(map(checksum_of, files))
        if files and checksum_of(files[0]) not in self.own:
            whole = (saved.checksum for _, saved in self._whole())
            if next(whole, None) not in self.own:
                raise ForeignCheckpoints(
                    f"{files[0]} is not this model's latest checkpoint, so it is kept. Choose "
                    f"another folder, or carry on with the model that load({str(self.folder)!r}) "
                    "returns."
                )

    def take_over(self, command: str, wrote: Callable[[dict[str, Any]], bool]) -> None:
        """Own the checkpoints that `hsom COMMAND` `wrote`, by their descriptions. Refuse others."""
        for path, saved in self._whole():
            if not wrote(saved.description):
                raise not_ours(path, command)
            self.own.add(saved.checksum)
        if not self.own and (files := self.files()):
            raise not_ours(files[0], command)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other runs out. Raises OSError if nothing can be written in the folder."""
        with ExitStack() as undo:
            try:
                check_writable(self.folder)
                undo.enter_context(FileLock(self.folder / _LOCK, timeout=0))
            except Timeout:
                raise InputError(
                    f"Another run keeps its checkpoints in {self.folder}. Stop it, or give this "
                    "one its own namespace or its own folder for checkpoints."
                ) from None
            except OSError as error:
                raise OSError(error.errno, error.strerror, str(self.folder)) from None
            yield
            with suppress(OSError):
                (self.folder / _LOCK).unlink()
                self.folder.rmdir()  # Only if the run saved nothing.

    @property
    def next_earlier(self) -> Path:
        return self.folder / f"earlier_{max(self._numbered(_EARLIER), default=0) + 1}"

    def set_aside(self, wrote: Callable[[dict[str, Any]], bool]) -> None:
        """Move the checkpoints to `next_earlier`. Of old such folders, remove what we `wrote`."""
        if not (files := self.files()):
            return
        (earlier := self.next_earlier).mkdir()
        for path in reversed(files):  # The newest last, so that a crash leaves it to carry on from.
            path.rename(earlier / path.name)
        for old in list(self._numbered(_EARLIER).values())[EARLIER_KEPT:]:
            for path, saved in () if old.is_symlink() else CheckpointStore(old)._whole():
                if wrote(saved.description):
                    path.unlink()
            with suppress(OSError):
                old.rmdir()

    def discard(self) -> None:
        """Remove its own checkpoints, and their folder if it holds nothing else."""
        with suppress(OSError, ForeignCheckpoints):
            self.refuse_others()
            self._discard_drafts()
            for path in filter(is_model_file, self.files()):
                path.unlink()
            self.folder.rmdir()

    def _whole(self) -> Iterator[tuple[Path, Any]]:
        for path in self.files():
            with suppress(InputError):
                yield path, read_model(path)

    def _numbered(self, pattern: str) -> dict[int, Path]:
        """Return the paths whose names fit `pattern`, by the number in them, highest first."""
        names = filter(None, (re.fullmatch(pattern, path.name) for path in self.folder.glob("*")))
        return dict(sorted(((int(name[1]), self.folder / name[0]) for name in names), reverse=True))

    def _discard_drafts(self) -> None:
        for pattern in (NEWEST, f"checkpoint_{'[0-9]' * 6}*.npz"):
            discard_drafts(self.folder, pattern)


def model_file_at(path: PathLike) -> Path:
    """Return `path` or, if it is a folder of checkpoints, the newest whole one."""
    found = CheckpointStore(Path(path)).newest() if Path(path).is_dir() else Path(path)
    if found is None:
        raise InputError(f"{path} is a folder that holds no {NEWEST} and no checkpoint.")
    return found


def why_not_saved(error: OSError) -> str:
    return f"Cannot save {error.filename}: {error.strerror}. Earlier checkpoints are unharmed."
