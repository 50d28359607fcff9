"""Finding the files of a bag, and opening each as what its first bytes say it is."""

import re
import shutil
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import yaml
import zstandard

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.bags import mcap, ros1, sqlite, ulog
from hsom_ros.streams.bags.storage import Storage
from hsom_ros.streams.bags.unpacking import ZSTD_MAGIC, Unpacker
from hsom_ros.streams.fields import name_order
from hsom_ros.streams.limits import MIB

LARGEST_METADATA = MIB  # A larger one is passed over, as nothing rests on it.
KINDS = {
    ros1.MAGIC: ros1.Ros1File,
    mcap.MAGIC: mcap.McapFile,
    sqlite.MAGIC: sqlite.SqliteFile,
    ulog.MAGIC: ulog.UlogFile,
}
PART_NAME = re.compile(r"[^.].*\.(bag|db3|mcap)(\.zstd?|\.active)?", re.IGNORECASE)


def is_bag(path: Path) -> bool:
    """Say whether `path` is meant as a bag, by its first bytes or else by its name."""
    if path.is_dir() or path.name == "metadata.yaml" or PART_NAME.fullmatch(path.name):
        return True
    return _first_bytes(path).startswith((*KINDS, ZSTD_MAGIC))


def find_parts(path: Path, problems: list[str]) -> list[Path]:
    """Return the bag's files in numeric order. The metadata only shows which are absent."""
    if path.name == "metadata.yaml":
        path = path.parent
    if not path.is_dir():
        return [path]
    names = {file.name for file in path.iterdir() if file.is_file() and _is_part(file)}
    # A recorder that stopped while compressing leaves a part in both forms.
    names -= {f"{name}.zstd" for name in names}
    if not names:
        inner = sorted({f.parent.name for f in path.glob("*/*") if _is_part(f)})
        hint = f"Name one of the bags in it: {listed(inner)}." if inner else "Name a bag or a file."
        raise InputError(f"The folder {path} holds no .mcap, .db3 or .bag file. {hint}")
    # A part's number and time come after the name, or its number comes before.
    recordings = {re.sub(r"^\d+_|[\d_-]*\.(bag|db3|mcap).*", "", name.lower()) for name in names}
    promised = _promised_parts(path / "metadata.yaml")
    if len(recordings) > 1 and promised & names:
        names &= promised
    elif len(recordings) > 1:
        raise InputError(f"{path} holds several recordings. Name one: {listed(sorted(names))}.")
    if absent := sorted(n for n in promised - names if n.removesuffix(".zstd") not in names):
        problems.append(f"metadata.yaml names {listed(absent)}, which is absent and so left out.")
    return [path / name for name in sorted(names, key=name_order)]


def open_part(path: Path, scratch: Callable[[], Path], problems: list[str]) -> Storage | None:
    """Open one file, through a copy in the `scratch` folder if it must first be changed."""
    readable = path
    if _first_bytes(path).startswith(ZSTD_MAGIC):
        readable = scratch() / path.stem
        with path.open("rb") as packed, readable.open("wb") as unpacked:
            try:
                unpacked.writelines(Unpacker(path.name, path.stat().st_size).pieces("zstd", packed))
            except zstandard.ZstdError:
                problems.append(f"{path.name} is damaged, and unpacks only in part.")
    elif (log := path.with_name(f"{path.name}-wal")).is_file() and log.stat().st_size:
        # The recorder died with messages still in sqlite's log. Merging them writes to the file.
        readable = scratch() / path.name
        shutil.copyfile(path, readable)
        shutil.copyfile(log, scratch() / log.name)
        with suppress(sqlite3.Error), closing(sqlite3.connect(readable)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    start = _first_bytes(readable)
    for magic, kind in KINDS.items():
        if start.startswith(magic):
            return kind(readable, path.name, problems)
    if start.startswith(b"version https"):
        problems.append(f"{path.name} is a Git LFS pointer. Fetch the bag with 'git lfs pull'.")
    else:
        fault = "does not begin as a ROS 1, MCAP or sqlite3 bag does" if start else "is empty"
        problems.append(f"{path.name} {fault}.")
    return None


def _is_part(file: Path) -> bool:
    return bool(PART_NAME.fullmatch(file.name)) and not file.name.endswith(".orig.bag")


def _first_bytes(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(16)


def _promised_parts(metadata: Path) -> set[str]:
    try:
        if not metadata.is_file() or metadata.stat().st_size > LARGEST_METADATA:
            return set()
        # This loader makes only texts, lists and mappings, and merges none.
        content = yaml.load(metadata.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
        information = content["rosbag2_bagfile_information"]
        return {Path(name).name for name in information["relative_file_paths"]}
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        return set()
