"""A table's rows as times, numbers, texts and arrays."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.samples import Ragged
from hsom_ros.streams.tables.cells import items_of, read_number, without
from hsom_ros.streams.tables.clock import NO_TIME, Clock
from hsom_ros.streams.tables.outline import Column


class TableFile(Protocol):
    """A file that is read in bounded memory. A frame's columns are labelled by their places."""

    path: Path
    format: str
    columns: list[Column]
    progress: tuple[int, int]  # How far `frames` has come, and where it will end.

    def frames(self) -> Iterator[pd.DataFrame]: ...
    def where(self, row: int) -> str:
        """Return the words for a row, such as "line 7"."""


class Table:
    def __init__(self, file: TableFile, clock: Clock | None, warning_log: WarningLog) -> None:
        self.file, self.clock, self._warning_log = file, clock, warning_log

    def rows(self) -> Iterator[tuple[Array | None, pd.DataFrame]]:
        """Yield blocks of times in ns (None with no clock), and their rows."""
        for frame in self.file.frames():
            times = self.clock and self.times(frame, self.clock)
            if times is not None and (untimed := times == NO_TIME).any():
                where = self.file.where(frame.index[untimed][0])
                self._warning_log.warn(
                    f"Rows with no readable time are skipped, first on {where}.", "untimed"
                )
                frame, times = frame[~untimed], times[~untimed]
            if len(frame):
                yield times, frame

    def times(self, frame: pd.DataFrame, clock: Clock) -> Array:
        return clock.read(frame, lambda column: self.numbers(frame, column))

    def cells(self, frame: pd.DataFrame, column: Column) -> Any:
        """Return a column as `TableMessages.cells` holds it."""
        if column.kind in ("text", "moment"):
            return frame[column.place].astype("string").fillna("").to_numpy(object)
        if column.kind == "texts":
            return pd.Series(map(_items, frame[column.place]), dtype=object).to_numpy()
        if column.kind == "numbers":
            return self._arrays(frame, column)
        return self.numbers(frame, column)

    def numbers(self, frame: pd.DataFrame, column: Column) -> Array:
        """Return a column's values, in which NaN is missing."""
        cells = frame[column.place]
        if pd.api.types.is_numeric_dtype(cells):
            return cells.to_numpy(float, na_value=np.nan)
        codes, texts = pd.factorize(cells.astype("string"))
        values = [read_number(without(column.suffix, text), column.point) for text in texts]
        if None in values:
            code = values.index(None)
            self._warn_of(texts[code], frame.index[np.argmax(codes == code)], column)
        return np.array([*values, None], float)[codes]  # An empty cell's code is -1.

    def _arrays(self, frame: pd.DataFrame, column: Column) -> Ragged:
        arrays = []
        for row, cell in frame[column.place].items():
            items = _items(cell)
            try:
                arrays.append(np.asarray(items, float))
            except ValueError:
                if "..." in items:
                    raise InputError(
                        f"The arrays in {column.name!r} are cut short with '...', first on "
                        f"{self.file.where(row)}. Export them whole."
                    ) from None
                values = [read_number(item, ".") for item in items]
                arrays.append(np.array(values, float))
                if None in values:
                    self._warn_of(items[values.index(None)], row, column)
        return Ragged.of(arrays, float)

    def _warn_of(self, cell: str, row: Any, column: Column) -> None:
        self._warning_log.warn(
            f"{column.name!r} has {cell!r:.40} on {self.file.where(row)}. Cells that are not "
            "numbers count as missing.",
            f"cells of {column.name}",
        )


def _items(cell: Any) -> Any:
    """Return the items of an array that is written out as text, or that Parquet holds."""
    if isinstance(cell, np.ndarray):
        return cell.tolist() if cell.dtype == object else cell
    return (items_of(cell) or []) if isinstance(cell, str) else []
