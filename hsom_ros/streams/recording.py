"""A bag, a PX4 log or a table as blocks of ticks."""

import errno
import os
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from hsom_ros.common.errors import InputError
from hsom_ros.streams.bags.parts import is_bag
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.recording_base import OnProgress, Recording


def open_recording(
    path: str | os.PathLike[str],
    specs: Sequence[str] = (),
    config: SamplerConfig | None = None,
    *,
    saved: Layout | None = None,
    msg_folders: Sequence[str] = (),
    remap: Sequence[str] = (),
    on_progress: OnProgress = lambda done, total: None,
) -> Recording:
    """Open a bag, a PX4 log or a table, and read it through once to choose channels and rate.

    Args:
        specs: Topics (`/topic`, `/topic.field[2]`) or columns. By default, those of `saved`, or
            else the sensor topics or numeric columns.
        saved: A model's layout, whose channels and rate are to be kept.
        msg_folders: Where to find .msg files for types that the bag does not define.
        remap: Rules `FROM:=TO`. A bag's topics under TO are read as if they were under FROM.
    """
    path, config = Path(path), config or SamplerConfig()
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if not path.is_dir() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save what it gives to a file first.")
    with ExitStack() as undo:
        try:
            recording = undo.enter_context(_new_recording(path, config, saved, msg_folders, remap))
            recording.read_through(specs, on_progress)
        except OSError as error:
            is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
            advice = " It is decoded into a temporary file; TMPDIR says where." if is_full else ""
            raise InputError(f"Cannot read {path}: {error.strerror or error}.{advice}") from None
        undo.pop_all()
    return recording


def _new_recording(
    path: Path,
    config: SamplerConfig,
    saved: Layout | None,
    msg_folders: Sequence[str],
    remap: Sequence[str],
) -> Recording:
    if is_bag(path):
        from hsom_ros.streams.bags.recording import BagRecording

        return BagRecording(path, config, saved, msg_folders, remap)
    if remap:
        raise InputError(f"remap is for a bag's topics, and {path} is a table. Rename its columns.")
    from hsom_ros.streams.tables.recording import TableRecording  # Only tables need pandas.

    return TableRecording(path, config, saved)
