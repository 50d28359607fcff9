"""The folder of results: never inside the input, and never over earlier results unasked.

Even when asked, a command replaces only the files that it wrote.
"""

import itertools
import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from hsom_ros.common.errors import InputError
from hsom_ros.storage.manifest import Manifest
from hsom_ros.storage.model_file import PathLike

RESULTS, SUMMARY, MODEL = "results.csv", "summary.json", "model.npz"
REPORT, PICTURE, BAG = "report.html", "overview.png", "outputs"
BAG_FILES = (f"{BAG}/{BAG}.mcap", f"{BAG}/metadata.yaml")
UNFINISHED = "unfinished"  # The checkpoints of a run that has not ended.
DRAFT = ".hsom-draft"
LONGEST_NAME = 150  # In bytes. File systems allow 255.


class OutputFiles(NamedTuple):
    """The files that `hsom COMMAND` writes in its folder."""

    command: str
    files: tuple[str, ...]
    folders: tuple[str, ...] = ()  # Of other runs' results, which look after their own files.


REPLAY_OUTPUTS = OutputFiles("replay", (RESULTS, MODEL, REPORT, PICTURE, *BAG_FILES, SUMMARY))


def plain_name(source: Path) -> str:
    """Return a name for a folder of results about `source`, safe in any shell or file system."""
    source = _whole_input(source)
    name = source.name if source.is_dir() else source.stem
    plain = "".join(letter if letter.isalnum() or letter in "-." else "_" for letter in name)
    return plain.encode()[:LONGEST_NAME].decode(errors="ignore").strip("-.") or "input"


def choose_folder(
    out: PathLike | None, name: str, sources: Sequence[Path], outputs: OutputFiles, overwrite: bool
) -> Path:
    """Return `out`, or else a new folder called `name`, once `check_folder` has passed it."""
    folder = Path(out) if out else _new_folder(name, sources, overwrite)
    check_folder(folder, sources, outputs, overwrite)
    return folder


def _new_folder(name: str, sources: Sequence[Path], reuse: bool) -> Path:
    """Return `name` in the working folder, with a number if it is taken, but never in an input."""
    around = [path for path in map(_whole_input, sources) if Path.cwd().is_relative_to(path)]
    parent = around[0].parent if around else Path()
    names = itertools.chain([name], (f"{name}_{i}" for i in itertools.count(2)))
    return next(parent / name for name in names if reuse or not (parent / name).exists())


def check_folder(out: Path, sources: Sequence[Path], outputs: OutputFiles, overwrite: bool) -> None:
    """Refuse a folder in which writing would harm an input, earlier results or any other file."""
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. --out names a folder for the results.")
    place, names = out.resolve(), (*outputs.files, *outputs.folders)
    for source in map(_whole_input, sources):
        replaced = any(source.is_relative_to(place / name) for name in (*names, DRAFT))
        replaced |= any((place / name).is_relative_to(source) for name in names)
        if replaced:
            raise InputError(f"Results in {out} would change the input. Choose another --out.")
    Manifest(out, outputs.command).refuse_others(outputs.files)
    if not overwrite and (earlier := [name for name in names if (out / name).exists()]):
        raise InputError(
            f"{out} already holds {earlier[0]}. Choose another --out, or add --overwrite."
        )


@contextmanager
def drafting(out: Path, outputs: OutputFiles = REPLAY_OUTPUTS) -> Iterator[Path]:
    """Yield a folder to write in. Its files move to `out` only when all are complete."""
    was_there = out.exists()
    (out / DRAFT).mkdir(parents=True, exist_ok=True)
    draft = out / DRAFT / "files"
    try:
        lock = FileLock(out / DRAFT / "lock", timeout=0).acquire()
    except Timeout:
        raise InputError(f"Another run is writing in {out}. Choose another --out.") from None
    with lock:
        try:
            shutil.rmtree(draft, ignore_errors=True)  # A run that was killed leaves it.
            draft.mkdir()
            yield draft
            with ThreadPoolExecutor(1) as aside:  # Where Ctrl-C cannot stop it halfway.
                aside.submit(Manifest(out, outputs.command).publish, draft, outputs.files).result()
        finally:
            shutil.rmtree(out / DRAFT, ignore_errors=True)
            if not was_there:
                with suppress(OSError):
                    out.rmdir()


def discard_draft(out: Path) -> None:
    """Remove the draft that a killed run left in `out`, but not that of a run that is going."""
    if (out / DRAFT).is_dir():
        with suppress(OSError), FileLock(out / DRAFT / "lock", timeout=0):
            shutil.rmtree(out / DRAFT)


def _whole_input(source: Path) -> Path:
    source = source.resolve()
    return source.parent if source.name == "metadata.yaml" else source
