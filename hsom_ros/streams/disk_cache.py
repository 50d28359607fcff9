"""A disk cache of samples, so that a recording is gone through twice but decoded only once."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, repeat

import numpy as np

from hsom_ros.streams.fields import Sample, Schema
from hsom_ros.streams.statistics import InputStatistics

BATCH = 4096  # Samples that are handled together.


class DiskCache:
    """Gives back the samples that it was given, in order, and gathers their `stats`."""

    def __init__(self) -> None:
        self.stats = InputStatistics(whole=True)
        self.samples = 0
        self._file = tempfile.TemporaryFile(prefix="hsom-")  # noqa: SIM115
        self._numbers: dict[Schema, int] = {}
        self._batch_sizes: list[int] = []

    def close(self) -> None:
        with suppress(OSError):  # A full disk has been reported by the write that met it.
            self._file.close()

    def add(self, samples: list[Sample]) -> None:
        """Write each batch as its schemas' numbers and its times, then each schema's values."""
        for start in range(0, len(samples), BATCH):
            schemas, values, stamps, received = zip(*samples[start : start + BATCH], strict=True)
            for schema in dict.fromkeys(schemas):
                self._numbers.setdefault(schema, len(self._numbers))
            columns = chain(map(self._numbers.__getitem__, schemas), stamps, received)
            metadata = np.fromiter(columns, np.int64, 3 * len(schemas)).reshape(3, -1)
            self._file.write(metadata.tobytes())
            for schema, rows in self._groups(metadata[0]):
                mixed = len(rows) < len(values)
                flat = chain.from_iterable(
                    map(values.__getitem__, rows.tolist()) if mixed else values
                )
                width = len(schema.fields)
                block = np.fromiter(flat, float, len(rows) * width).reshape(len(rows), width)
                self._file.write(block.tobytes())
                self.stats.add(schema, metadata[1, rows], metadata[2, rows], block)
            self._batch_sizes.append(len(schemas))
            self.samples += len(schemas)
        self._file.flush()

    def batches(self) -> Iterator[Iterator[Sample]]:
        self._file.seek(0)
        for size in self._batch_sizes:
            metadata = self._read(np.int64, 3, size)
            streams = {}
            for schema, rows in self._groups(metadata[0]):
                values = self._read(np.float64, len(rows), len(schema.fields)).tolist()
                streams[self._numbers[schema]] = zip(
                    repeat(schema), values, *metadata[1:, rows].tolist()
                )
            mixed = map(next, map(streams.__getitem__, metadata[0].tolist()))
            yield mixed if len(streams) > 1 else streams[metadata[0, 0]]

    def _groups(self, numbers: np.ndarray) -> Iterator[tuple[Schema, np.ndarray]]:
        """Yield each schema in a batch, with the indices of its samples."""
        schemas = list(self._numbers)
        for number in np.flatnonzero(np.bincount(numbers)):
            yield schemas[number], np.flatnonzero(numbers == number)

    def _read(self, dtype: type, rows: int, columns: int) -> np.ndarray:
        return np.frombuffer(self._file.read(8 * rows * columns), dtype).reshape(rows, columns)
