"""A folder of checkpoints: `model.npz` is the newest, and a few numbered copies back it up."""

import errno
import logging
import os
import re
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import whole_number
from hsom_ros.storage.atomic_files import discard_drafts, replacing
from hsom_ros.storage.manifest import not_ours
from hsom_ros.storage.model_file import PathLike, checksum_of, is_model_file, read_model

NEWEST = "model.npz"
_NUMBERED = re.compile(r"checkpoint_([0-9]{6}|[1-9][0-9]{6,})\.npz")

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
        self._own: set[str] = set()  # The checksums of the files there that are this model's.
        if model is not None:
            self._refuse_others()

    def save(self) -> Path:
        """Save now, and return the file. A failure raises OSError and harms no earlier file."""
        with self._saving:
            try:
                self._refuse_others()
                return write_checkpoint(self.folder, self._write, self.keep)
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
        except _OthersError as error:
            logger.error(error)
        return None

    def _refuse_others(self) -> None:
        files = checkpoints_in(self.folder)
        known = self._own.union(*self._model_s_checksums().values())
        own = known.intersection(map(checksum_of, files))
        # An older match will not do: what was learned since would be lost.
        if files and checksum_of(files[0]) not in own and _newest_whole(files) not in own:
            raise _OthersError(
                f"{files[0]} is not this model's latest checkpoint, so it is kept. Choose another "
                f"folder, or carry on with the model that load({str(self.folder)!r}) returns."
            )
        self._own = self._model_s_checksums()[str(self.folder.absolute())] = own

    def _write(self, path: Path) -> None:
        try:
            self.model.save(path)
        finally:  # Ctrl-C may come when the file is already there.
            self._own.update(filter(None, [checksum_of(path)]))

    def _model_s_checksums(self) -> dict[str, set[str]]:
        return getattr(self.model, "_checksums", {})


class _OthersError(InputError):
    """The folder holds what another model learned."""


class CommandCheckpoints(Checkpoints):
    """The checkpoints of `hsom COMMAND`, which may take the place of its earlier run's."""

    def __init__(self, folder: Path, every: float, keep: int) -> None:
        super().__init__(None, folder, every, keep)

    def take_over(self, command: str, wrote: Callable[[dict[str, Any]], bool]) -> None:
        """Refuse the folder unless the command `wrote` its checkpoints, by their descriptions."""
        files = checkpoints_in(self.folder)
        for path in files:
            try:
                saved = read_model(path)
            except InputError:
                continue
            if not wrote(saved.description):
                raise not_ours(path, command)
            self._own.add(saved.checksum)
        if files and not self._own:
            raise not_ours(files[0], command)

    def discard(self) -> None:
        """Remove the checkpoints, and their folder if it holds nothing else."""
        with suppress(OSError, _OthersError):
            self._refuse_others()
            _discard_drafts(self.folder)
            for path in filter(is_model_file, checkpoints_in(self.folder)):
                path.unlink()
            self.folder.rmdir()


def checkpoints_in(folder: Path) -> list[Path]:
    """Return the files that have a checkpoint's name, newest first."""
    numbered = [path for _, path in sorted(_numbered(folder).items(), reverse=True)]
    return [path for path in [folder / NEWEST, *numbered] if os.path.lexists(path)]


def write_checkpoint(folder: Path, save: Callable[[Path], object], keep: int) -> Path:
    """Have `save` write the next checkpoint, and return the newest's path."""
    folder.mkdir(parents=True, exist_ok=True)
    files = checkpoints_in(folder)
    if folder / NEWEST in files and not any(map(is_model_file, files)):
        raise OSError(errno.EEXIST, "A file of another kind has that name", str(folder / NEWEST))
    _discard_drafts(folder)
    earlier = _numbered(folder)
    path = folder / f"checkpoint_{max(earlier, default=0) + 1:06}.npz"
    save(path)
    try:
        with path.open("rb") as source, replacing(folder / NEWEST) as target:
            shutil.copyfileobj(source, target)
    except OSError:  # Kept, such copies would fill what is left of the disk.
        path.unlink()
        raise
    ours = [earlier[n] for n in sorted(earlier, reverse=True) if is_model_file(earlier[n])]
    for old in ours[keep - 1 :]:
        old.unlink()
    return folder / NEWEST


def newest_checkpoint(folder: Path) -> Path | None:
    """Return the newest whole checkpoint, or None if there is none. All damaged is an error."""
    faults = []
    for path in filter(Path.is_file, checkpoints_in(folder)):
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


def model_file_at(path: PathLike) -> Path:
    """Return `path` or, if it is a folder of checkpoints, the newest whole one."""
    found = newest_checkpoint(Path(path)) if Path(path).is_dir() else Path(path)
    if found is None:
        raise InputError(f"{path} is a folder that holds no {NEWEST} and no checkpoint.")
    return found


def why_not_saved(error: OSError) -> str:
    return f"Cannot save {error.filename}: {error.strerror}. Earlier checkpoints are unharmed."


def _newest_whole(files: list[Path]) -> str | None:
    """Return the checksum of the first file that opens."""
    for path in files:
        with suppress(InputError):
            return read_model(path).checksum
    return None


def _discard_drafts(folder: Path) -> None:
    for pattern in (NEWEST, f"checkpoint_{'[0-9]' * 6}*.npz"):
        discard_drafts(folder, pattern)


def _numbered(folder: Path) -> dict[int, Path]:
    names = (_NUMBERED.fullmatch(path.name) for path in folder.glob("*.npz"))
    return {int(name[1]): folder / name[0] for name in names if name}
