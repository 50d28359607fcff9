"""Samples kept in a temporary file, so that the input is surveyed whole yet decoded only once."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat

import numpy as np

from hsom_ros.streams.fields import Sample, Shape
from hsom_ros.streams.survey import Survey

BATCH = 4096


class Spool:
    """Gives back the samples that it was given, in order, and surveys them on the way in."""

    def __init__(self) -> None:
        self.survey = Survey(whole=True)
        self.samples = 0
        self._file = tempfile.TemporaryFile(prefix="hsom-")  # noqa: SIM115
        self._numbers: dict[Shape, int] = {}
        self._batch_sizes: list[int] = []

    def close(self) -> None:
        with suppress(OSError):  # A full disk has been reported by the write that met it.
            self._file.close()

    def add(self, samples: list[Sample]) -> None:
        for start in range(0, len(samples), BATCH):
            shapes, values, stamps, received = zip(*samples[start : start + BATCH], strict=True)
            for shape in dict.fromkeys(shapes):
                self._numbers.setdefault(shape, len(self._numbers))
            columns = chain(map(self._numbers.__getitem__, shapes), stamps, received)
            marks = np.fromiter(columns, np.int64, 3 * len(shapes)).reshape(3, -1)
            self._file.write(marks.tobytes())
            for shape, rows in self._groups(marks[0]):
                mixed = len(rows) < len(values)
                flat = chain.from_iterable(
                    map(values.__getitem__, rows.tolist()) if mixed else values
                )
                width = len(shape.fields)
                block = np.fromiter(flat, float, len(rows) * width).reshape(len(rows), width)
                self._file.write(block.tobytes())
                self.survey.add(shape, marks[1, rows], marks[2, rows], block)
            self._batch_sizes.append(len(shapes))
            self.samples += len(shapes)
        self._file.flush()

    def batches(self) -> Iterator[Iterator[Sample]]:
        self._file.seek(0)
        for size in self._batch_sizes:
            marks = self._read(np.int64, 3, size)
            streams = {}
            for shape, rows in self._groups(marks[0]):
                values = self._read(np.float64, len(rows), len(shape.fields)).tolist()
                streams[self._numbers[shape]] = zip(
                    repeat(shape), values, *marks[1:, rows].tolist()
                )
            mixed = map(next, map(streams.__getitem__, marks[0].tolist()))
            yield mixed if len(streams) > 1 else streams[marks[0, 0]]

    def _groups(self, numbers: np.ndarray) -> Iterator[tuple[Shape, np.ndarray]]:
        shapes = list(self._numbers)
        for number in np.flatnonzero(np.bincount(numbers)):
            yield shapes[number], np.flatnonzero(numbers == number)

    def _read(self, dtype: type, rows: int, columns: int) -> np.ndarray:
        return np.frombuffer(self._file.read(8 * rows * columns), dtype).reshape(rows, columns)
