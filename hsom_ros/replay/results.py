"""results.csv: one row a tick."""

import csv
import io
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import orjson

from hsom_ros.common.text import spreadsheet_text
from hsom_ros.labelling.timeline import Labels
from hsom_ros.models.stream.detector.report import Status
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.streams.resampler import Block

_STATUS_NAMES = np.array([status.name.lower().encode() for status in Status], object)
# The cells `alarm` and `warming_up`. While blind, a 0 would promise that there is no fault.
_FLAGS = {Status.WARMING_UP: b"0,1", Status.ALARM: b"1,0", Status.BLIND: b",0"}
_STATUS_FLAGS = np.array([_FLAGS.get(status, b"0,0") for status in Status], object)


class ResultsFile:
    """Writes results.csv, a block at a time."""

    def __init__(
        self, path: Path, channels: Sequence[str], layers: int, labelled: bool = False
    ) -> None:
        numbers = range(1, layers + 1)
        header = [
            *("time", *(f"layer_{n}" for n in numbers), "state", "novelty", "alarm"),
            *("warming_up", "seam", "onset", *(f"distance_{n}" for n in numbers)),
            *(f"{kind}:{name}" for kind in ("input", "prediction") for name in channels),
            "status",
            *(f"{kind}:{name}" for kind in ("expected", "deviation") for name in channels),
            *(("label", "label_probability") if labelled else ()),
        ]
        self._precision = "f4"  # Seven digits, which halve the file.
        self._file = path.open("wb")
        self._file.write(b",".join(map(_cell, header)) + b"\n")

    def write(self, block: Block, readings: Reading, labels: Labels | None) -> None:
        with np.errstate(over="ignore"):
            self._precision = "f8" if _moves_little(block.rows) else self._precision
            wide = np.hstack([block.rows, readings.prediction], dtype=self._precision)
            expected = readings.expected.astype(self._precision)
            distances = readings.distances.astype("f4")
        groups = (
            _lines(block.times / 1e9),
            _lines(np.column_stack([readings.winners, readings.state])),
            _lines(readings.novelty),
            _STATUS_FLAGS[readings.status].tolist(),
            _lines(block.seams.astype("u1")),
            _lines(readings.onset),
            _lines(distances),
            _lines(wide),
            _STATUS_NAMES[readings.status].tolist(),
            _lines(expected),
            _held_lines(readings.deviations.astype("f4")),
            *((map(_cell, labels.names), _lines(labels.probabilities)) if labels else ()),
        )
        self._file.write(b"\n".join(map(b",".join, zip(*groups, strict=True))) + b"\n")

    def close(self) -> None:
        self._file.close()


def _moves_little(rows: np.ndarray) -> bool:
    """Say whether seven digits would leave under three for some channel's movement."""
    low, high = np.fmin.reduce(rows), np.fmax.reduce(rows)
    return bool(((low < high) & (high - low < 1e-4 * np.abs(high))).any())


def _lines(array: np.ndarray) -> list[bytes]:
    """Return each row as cells between commas. orjson prints numbers ten times as fast as csv."""
    text = orjson.dumps(np.ascontiguousarray(array), option=orjson.OPT_SERIALIZE_NUMPY)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        text = text.replace(b"null", b"")
    return text[1:-1].split(b",") if array.ndim == 1 else text[2:-2].split(b"],[")


def _held_lines(rows: np.ndarray) -> list[bytes]:
    """Do what `_lines` does, for rows that change only once a frame."""
    changes = np.append(True, (rows[1:] != rows[:-1]).any(axis=1))
    return np.array(_lines(rows[changes]), object)[changes.cumsum() - 1].tolist()


@lru_cache(1024)
def _cell(name: str) -> bytes:
    cell = io.StringIO()
    csv.writer(cell, lineterminator="").writerow([spreadsheet_text(name)])
    return cell.getvalue().encode() if name else b""
