"""CSV files, through pandas."""

import io
import math
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import pandas as pd

from hsom_ros.common.errors import InputError
from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.limits import LONGEST_LINE
from hsom_ros.streams.tables.cells import read_number
from hsom_ros.streams.tables.outline import read_outline, too_long

CELLS_A_FRAME, CHARACTERS_A_FRAME = 2**19, 2**24
SUMMARY_ROW = re.compile(r"\s*(grand )?(totals?|sum|average|mean)\s*:?\s*$", re.IGNORECASE)


class _ShortLines(io.TextIOBase):
    """A text file that refuses a line past the limit, which pandas would gather without end."""

    def __init__(self, file: TextIO, path: Path) -> None:
        self._file, self._path = file, path

    def read(self, size: int | None = -1) -> str:
        text = self._file.read(LONGEST_LINE // 2)
        text += self._file.readline(LONGEST_LINE)
        if len(text) - text.rfind("\n", 0, -1) > LONGEST_LINE:
            raise too_long(self._path)
        return text


class CsvFile:
    format = "CSV"

    def __init__(self, path: Path, warning_log: WarningLog) -> None:
        self.path, self.progress = path, (0, path.stat().st_size)
        self._warning_log = warning_log
        self._outline = read_outline(path)
        self.columns = self._outline.columns

    def where(self, row: int) -> str:
        return f"line {self._line(row)}"

    def frames(self) -> Iterator[pd.DataFrame]:
        outline, width = self._outline, len(self.columns)
        # The first cell stays as it is, so that a row of "nan" does not pass for an empty line.
        missing = ("", "nan")
        numeric = [column.place for column in self.columns if column.kind in ("number", "empty")]
        with self.path.open(encoding=outline.encoding, errors="replace") as file:
            for _ in range(outline.first_line):
                file.readline()
            try:
                frames = pd.read_csv(
                    _ShortLines(file, self.path),
                    sep=r"\s+" if outline.separator == " " else outline.separator,
                    decimal="." if outline.separator == "," else outline.point,
                    names=range(width + 1),  # One more, to catch a row that is too long.
                    index_col=False,
                    dtype={c.place: "string" for c in self.columns if c.place not in numeric},
                    skipinitialspace=True,
                    skip_blank_lines=False,
                    keep_default_na=False,
                    na_values=dict.fromkeys(range(width + 1), ("",))
                    | dict.fromkeys(filter(None, numeric), missing),
                    low_memory=False,
                    chunksize=min(
                        2**16, CELLS_A_FRAME // width, CHARACTERS_A_FRAME // outline.line_length
                    ),
                )
                while True:
                    with warnings.catch_warnings():
                        warnings.simplefilter("ignore", pd.errors.ParserWarning)
                        frame = next(frames, None)
                    if frame is None:
                        return
                    self.progress = os.lseek(file.fileno(), 0, os.SEEK_CUR), self.progress[1]
                    yield self._without_remarks(frame)
            except pd.errors.ParserError as error:
                cause = str(error).rpartition("error: ")[2].strip()
                cause = re.sub(r"(?<=line )\d+", lambda n: str(self._line(int(n[0]) - 1)), cause)
                raise InputError(f"{self.path} cannot be read as a table: {cause}.") from None

    def _line(self, row: int) -> int:
        return self._outline.first_line + row + 1

    def _without_remarks(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Drop empty rows, comments, repeated headers and totals."""
        first = frame[0]
        skip = first.isna().to_numpy(copy=True)
        if skip.any():
            skip &= frame.isna().all(axis=1).to_numpy()
        if not pd.api.types.is_numeric_dtype(first):
            texts = first.astype("string").fillna("")
            totals = texts.str.match(SUMMARY_ROW.pattern, case=False).to_numpy(bool)
            if totals.any():
                line = self._line(frame.index[totals][0])
                self._warning_log.warn(f"Line {line} holds totals, and is skipped.", "totals")
            remarks = texts.str.match(r"#( |#|$)|```") | (texts.str.strip() == self.columns[0].name)
            blank = (texts.str.strip() == "") & frame.iloc[:, 1:].isna().all(axis=1)
            skip |= totals | remarks.to_numpy(bool) | blank.to_numpy(bool)
        frame = frame[~skip] if skip.any() else frame
        extra = frame[len(self.columns)].dropna()
        if len(spilt := extra[[self._is_number(cell) for cell in extra]]):
            raise InputError(
                f"Line {self._line(spilt.index[0])} of {self.path} has more numbers than the "
                f"table's {len(self.columns)} columns. If commas mark decimals or thousands, "
                "save it with semicolons between the cells."
            )
        return frame

    @staticmethod
    def _is_number(cell: object) -> bool:
        return math.isfinite(value) if (value := read_number(str(cell), ".")) is not None else False
