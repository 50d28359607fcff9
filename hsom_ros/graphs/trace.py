"""A CSV file with a row a step, which a resumed run carries on."""

import csv
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TextIO

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import spreadsheet_text


class Trace:
    """Writes nothing if `path` is empty. A `resumed` run adds to the file that is there."""

    def __init__(self, path: str, columns: Sequence[str], *, resumed: bool) -> None:
        self.wanted = bool(path)
        self._path, self._columns = Path(path), columns
        self._length = self._path.stat().st_size if resumed and self._path.is_file() else 0
        self._file: TextIO | None = None
        if self.wanted and self._path.is_file() and not self._is_a_trace():
            raise InputError(f"{path} is no trace of such a run, so it is kept. Choose another.")

    def _is_a_trace(self) -> bool:
        with self._path.open("rb") as file:
            start = file.read(256)
        header = ",".join(map(spreadsheet_text, self._columns[:2]))
        return not start or start.startswith(header.encode())

    @property
    def mark(self) -> list[Any]:
        """The file and its length. Setting it drops the rows that came after, at the next write."""
        if self._file:
            self._file.flush()
            self._length = self._file.tell()
        return [str(self._path), self._length]

    @mark.setter
    def mark(self, mark: list[Any]) -> None:
        if Path(mark[0]).name == self._path.name:  # Its folder may have been moved.
            self._length = min(mark[1], self._length)

    def write(self, row: Iterable[Any]) -> None:
        if self._file is None:
            self._open()
        self._rows.writerow(row)

    def close(self) -> None:
        if self._file:
            self._length = self.mark[1]
            self._file.close()
            self._file = None

    def _open(self) -> None:
        if self._length:
            os.truncate(self._path, self._length)
        self._file = self._path.open("a" if self._length else "w", newline="", encoding="utf-8")
        self._rows = csv.writer(self._file, lineterminator="\n")
        if not self._length:
            self._rows.writerow(map(spreadsheet_text, self._columns))
