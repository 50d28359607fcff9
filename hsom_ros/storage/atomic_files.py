"""Writing a file so that a crash or a full disk leaves the old one whole."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` once it is complete and on disk."""
    target = Path(path).resolve()
    draft = target.with_name(f".{target.name[:50]}.{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            draft.unlink()


def check_writable(folder: Path) -> None:
    """Make `folder` if need be, and raise OSError if no file can be made in it."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()


def discard_drafts(folder: Path, pattern: str) -> None:
    """Remove what killed processes left of the files whose names match `pattern`."""
    for draft in folder.glob(f".{pattern}.{'[0-9a-f]' * 16}.part"):
        draft.unlink(missing_ok=True)
