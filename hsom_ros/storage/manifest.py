"""Which files in a folder a command wrote, so that it replaces those and no others."""

import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from hsom_ros.common.errors import InputError
from hsom_ros.storage.atomic_files import replacing

_CHUNK = 2**20


class Manifest:
    """A hidden file in `folder`, with the checksum, size and name of each file of `hsom COMMAND`.

    A file that the user has edited no longer matches its line, and so counts as theirs.
    """

    def __init__(self, folder: Path, command: str) -> None:
        self.folder, self._command = folder, command
        self._path = folder / f".written-by-hsom-{command.replace(' ', '-')}"

    def refuse_others(self, names: Iterable[str]) -> None:
        """Raise InputError if writing these files would replace one that is not the command's."""
        lines = self._read()
        for name in names:
            path = self.folder / name
            if path.parent != self.folder and path.parent.is_file():
                raise not_ours(path.parent, self._command)
            if os.path.lexists(path) and not _is_listed(path, name, lines):
                raise not_ours(path, self._command)

    def publish(self, draft: Path, names: Sequence[str]) -> None:
        """Move these files in from `draft`, and remove earlier ones that `draft` does not have."""
        self.refuse_others(names)
        earlier = self._read()
        new = {name: _line(draft / name, name) for name in names if (draft / name).exists()}
        self._write({*earlier, *new.values()})  # Killed halfway, it still knows both sets.
        for name in names:
            path = self.folder / name
            if name in new:
                path.parent.mkdir(exist_ok=True)
                (draft / name).replace(path)
            elif path.exists():  # It would be taken for this run's.
                path.unlink()
                with suppress(OSError):
                    path.parent.rmdir()
        others = (line for line in earlier if line.split(" ", 2)[-1] not in names)
        self._write({*others, *new.values()})

    @contextmanager
    def writing(self, name: str) -> Iterator[Path]:
        """Yield a path to write one file at. It is published once it is complete."""
        with tempfile.TemporaryDirectory(prefix=".hsom-", dir=self.folder) as draft:
            yield Path(draft, name)
            # Runs that write other names may share the folder, and so the manifest.
            with FileLock(self._path.with_suffix(".lock")):
                self.publish(Path(draft), [name])

    def add(self, name: str, *, keep: int) -> None:
        """List a numbered file that was written in place, and remove all but the last `keep`."""
        with FileLock(self._path.with_suffix(".lock")):
            lines = [*self._read(), _line(self.folder / name, name)]
            listed = {line.split(" ", 2)[-1]: line for line in lines}
            paths = self.folder.iterdir()
            ours = [path.name for path in paths if _is_listed(path, path.name, lines)]
            ours.sort(key=lambda each: (len(each), each))
            for old in ours[:-keep]:
                (self.folder / old).unlink()
            self._write({listed[each] for each in ours[-keep:]})

    def _read(self) -> list[str]:
        return self._path.read_text("utf-8", "replace").splitlines() if self._path.exists() else []

    def _write(self, lines: set[str]) -> None:
        with replacing(self._path) as file:
            file.write("".join(f"{line}\n" for line in sorted(lines)).encode())


def not_ours(path: Path, command: str) -> InputError:
    return InputError(
        f"{path} is not from hsom {command}, or has changed since, so it is kept. "
        "Move it, or write to another place."
    )


def _is_listed(path: Path, name: str, lines: list[str]) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    ending = f" {path.stat().st_size} {name}"  # Which spares reading a stranger's large file.
    return any(line.endswith(ending) for line in lines) and _line(path, name) in lines


def _line(path: Path, name: str) -> str:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK):
            checksum = zlib.crc32(chunk, checksum)
        return f"{checksum:08x} {file.tell()} {name}"
