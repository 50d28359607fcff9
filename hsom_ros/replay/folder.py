"""The folder of results: never inside the input, and never over earlier results unasked."""

import itertools
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hsom_ros.core.errors import InputError

RESULTS, SUMMARY, MODEL = "results.csv", "summary.json", "model.npz"
REPORT, PICTURE, BAG = "report.html", "overview.png", "outputs"
OUTPUTS = (RESULTS, MODEL, REPORT, PICTURE, BAG, SUMMARY)


def choose_folder(source: Path, out: Path | None, overwrite: bool) -> Path:
    """Return where to write: `out`, or else a new folder named after the input."""
    source = source.resolve()
    source = source.parent if source.name == "metadata.yaml" else source
    if out is None:
        parent = source.parent if Path.cwd().is_relative_to(source) else Path()
        name = f"{source.name if source.is_dir() else source.stem}_hsom"
        names = itertools.chain([name], (f"{name}_{i}" for i in itertools.count(2)))
        out = next(parent / name for name in names if overwrite or not (parent / name).exists())
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. --out names a folder for the results.")
    replaced = any(source.is_relative_to(out.resolve() / name) for name in OUTPUTS)
    if replaced or out.resolve().is_relative_to(source):
        raise InputError(f"Results in {out} would change the input. Choose another --out.")
    if not overwrite and (earlier := [name for name in OUTPUTS if (out / name).exists()]):
        raise InputError(
            f"{out} already holds {earlier[0]}. Choose another --out, or add --overwrite."
        )
    if (out / BAG).exists() and not (out / BAG / f"{BAG}.mcap").is_file():
        raise InputError(f"{out / BAG} is not from a replay, so it is kept. Choose another --out.")
    return out


@contextmanager
def drafting(out: Path) -> Iterator[Path]:
    """Yield a folder to write in. Its outputs move to `out` only when all are complete."""
    was_there = out.exists()
    out.mkdir(parents=True, exist_ok=True)
    try:
        with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as draft:
            yield Path(draft)
            shutil.rmtree(out / BAG, ignore_errors=True)
            for name in OUTPUTS:
                if Path(draft, name).exists():
                    Path(draft, name).replace(out / name)
                else:  # An earlier run's would be taken for this one's.
                    (out / name).unlink(missing_ok=True)
    finally:
        if not was_there:
            with suppress(OSError):
                out.rmdir()
