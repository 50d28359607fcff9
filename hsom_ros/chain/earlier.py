"""What a folder held before a run started anew in it: `earlier_1`, `earlier_2` and so on."""

import re
from contextlib import suppress
from pathlib import Path

from hsom_ros.core.checkpoints import checkpoints_in
from hsom_ros.core.errors import InputError
from hsom_ros.core.modelfile import read_model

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
