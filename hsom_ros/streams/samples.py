"""Blocks of messages as columns: what every reader gives, and what the resampler takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from hsom_ros.common.arrays import Array
from hsom_ros.streams.fields import Schema


class Samples(NamedTuple):
    """Messages of one schema, in order of arrival. A live message is a block of one."""

    schema: Schema
    values: Array  # (messages, fields)
    stamps: Array  # In ns.
    received: Array
    order: Array  # It rises with arrival, across all the samples of a batch.


Batch = Sequence[Samples]


class Ragged(NamedTuple):
    """An array of numbers for each message of a block, of any length, left in the bytes."""

    buffer: Array  # Of bytes, and read-only.
    starts: Array
    lengths: Array  # In items.
    dtype: np.dtype[Any]

    @classmethod
    def of(cls, arrays: Sequence[Any], dtype: DTypeLike) -> "Ragged":
        typed = [np.frombuffer(a, "u1") if isinstance(a, bytes) else a for a in arrays]
        items = np.concatenate([np.zeros(0, dtype), *typed], dtype=dtype, casting="unsafe")
        return cls.of_rows(items, np.array([len(array) for array in arrays], np.int64))

    @classmethod
    def of_rows(cls, items: Array, lengths: Array) -> "Ragged":
        """Take arrays that lie end to end."""
        buffer = items.view(np.uint8)
        buffer.flags.writeable = False
        return cls(buffer, (lengths.cumsum() - lengths) * items.itemsize, lengths, items.dtype)

    def arrays(self) -> list[Array]:
        spans = zip(self.lengths.tolist(), self.starts.tolist(), strict=True)
        return [np.frombuffer(self.buffer, self.dtype, *span) for span in spans]

    def astype(self, dtype: DTypeLike) -> "Ragged":
        return self if self.dtype == dtype else Ragged.of(self.arrays(), dtype)

    def take(self, rows: Any) -> "Ragged":
        return Ragged(self.buffer, self.starts[rows], self.lengths[rows], self.dtype)


def merged(batch: Batch) -> list[Samples]:
    """Return one block for each schema."""
    by_schema: dict[Schema, list[Samples]] = {}
    for samples in batch:
        by_schema.setdefault(samples.schema, []).append(samples)
    return [blocks[0] if len(blocks) == 1 else _joined(blocks) for blocks in by_schema.values()]


def _joined(blocks: list[Samples]) -> Samples:
    columns = [np.concatenate(each) for each in zip(*(block[1:] for block in blocks), strict=True)]
    rows = np.argsort(columns[-1], kind="stable")
    return Samples(blocks[0].schema, *(column[rows] for column in columns))
