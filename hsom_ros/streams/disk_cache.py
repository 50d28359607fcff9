"""A disk cache of samples, so that a recording is gone through twice but decoded only once."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from hsom_ros.streams.fields import Schema
from hsom_ros.streams.samples import Batch, Samples
from hsom_ros.streams.statistics import InputStatistics


class DiskCache:
    """Gives back the batches that it was given, in order, and gathers their `stats`."""

    def __init__(self) -> None:
        self.stats = InputStatistics(whole=True)
        self.samples = 0
        self._file = tempfile.TemporaryFile(prefix="hsom-")  # noqa: SIM115
        self._contents: list[list[tuple[Schema, int]]] = []

    def close(self) -> None:
        with suppress(OSError):  # A full disk has been reported by the write that met it.
            self._file.close()

    def add(self, batch: Batch) -> None:
        for samples in batch:
            self._file.writelines(np.ascontiguousarray(column).data for column in samples[1:])
            self.stats.add(samples)
            self.samples += len(samples.stamps)
        self._contents.append([(samples.schema, len(samples.stamps)) for samples in batch])
        self._file.flush()

    def batches(self) -> Iterator[Batch]:
        self._file.seek(0)
        for contents in self._contents:
            yield [self._read(*block) for block in contents]

    def _read(self, schema: Schema, count: int) -> Samples:
        values, times = np.empty((count, len(schema.fields))), np.empty((3, count), np.int64)
        self._file.readinto(values.data)
        self._file.readinto(times.data)
        return Samples(schema, values, *times)
