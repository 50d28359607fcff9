"""A folder of checkpoints: `model.npz` is the newest, and a few numbered copies back it up."""

import logging
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from hsom_ros.core.errors import InputError, brief
from hsom_ros.core.files import discard_drafts, replacing
from hsom_ros.core.inputs import whole_number
from hsom_ros.core.modelfile import PathLike, read_model

NEWEST = "model.npz"

logger = logging.getLogger("hsom_ros")


class Checkpoints:
    """Saves `model` in `folder` every so many seconds, on request, and as the `with` block ends.

    `hsom_ros.load(folder)` opens the newest checkpoint that is whole.
    """

    def __init__(self, model: Any, folder: PathLike, every: float = 60.0, keep: int = 3) -> None:
        if not (isinstance(every, int | float) and every >= 0):
            raise InputError(f"every must be a number of seconds, not {brief(every)}.")
        self.model, self.folder, self.every = model, Path(folder), float(every)
        self.keep = whole_number("keep", keep, 1, 10_000)
        self._due_at = time.monotonic() + self.every

    def save(self) -> Path:
        """Save now, and return the file. A failure raises OSError and harms no earlier file."""
        try:
            return write_checkpoint(self.folder, self.model.save, self.keep)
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
            return None


def write_checkpoint(folder: Path, save: Callable[[Path], object], keep: int) -> Path:
    """Have `save` write the next checkpoint, and return the newest's path."""
    folder.mkdir(parents=True, exist_ok=True)
    for pattern in (NEWEST, "checkpoint_*.npz"):
        discard_drafts(folder, pattern)
    earlier = _numbered(folder)
    path = folder / f"checkpoint_{max(earlier, default=0) + 1:06}.npz"
    save(path)
    try:
        with path.open("rb") as source, replacing(folder / NEWEST) as target:
            shutil.copyfileobj(source, target)
    except OSError:  # Kept, such copies would fill what is left of the disk.
        path.unlink()
        raise
    for number in sorted(earlier, reverse=True)[keep - 1 :]:
        earlier[number].unlink()
    return folder / NEWEST


def newest_checkpoint(folder: Path) -> Path | None:
    """Return the newest whole checkpoint, or None if there is none. All damaged is an error."""
    numbered = [path for _, path in sorted(_numbered(folder).items(), reverse=True)]
    faults = []
    for path in filter(Path.is_file, [folder / NEWEST, *numbered]):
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


def _numbered(folder: Path) -> dict[int, Path]:
    names = (re.fullmatch(r"checkpoint_([0-9]+)\.npz", path.name) for path in folder.glob("*.npz"))
    return {int(name[1]): folder / name[0] for name in names if name}
