"""Serialised messages in one buffer, with a table that says where each is."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array

TIME, CONNECTION, START, END = range(4)  # The columns. TIME is the receive time, in ns.


class Records(NamedTuple):
    buffer: Array  # Of bytes, and read-only.
    table: Array

    @classmethod
    def of(cls, content: bytes, times: Any, connections: Any, lengths: Any) -> "Records":
        """Take messages that lie end to end."""
        ends = np.cumsum(lengths, dtype=np.int64)
        table = np.column_stack([times, connections, ends - lengths, ends]).astype(np.int64)
        return cls(np.frombuffer(content, np.uint8), table)

    def take(self, rows: Any) -> "Records":
        return Records(self.buffer, self.table[rows])

    def raw(self, row: int) -> bytes:
        return self.buffer[self.table[row, START] : self.table[row, END]].tobytes()

    def counts(self) -> dict[int, int]:
        numbers, counts = np.unique(self.table[:, CONNECTION], return_counts=True)
        return dict(zip(numbers.tolist(), counts.tolist(), strict=True))


NO_RECORDS = Records.of(b"", [], [], [])


def joined(pieces: Sequence[Records]) -> Records:
    """Copy the pieces' messages, and nothing else, into one buffer."""
    if len(pieces) == 1:
        return pieces[0]
    table = np.concatenate([piece.table for piece in pieces])
    buffer = np.empty((table[:, END] - table[:, START]).sum(), np.uint8)
    first = filled = 0
    for piece in pieces:
        filled = _move(
            piece.buffer, table[first : (first := first + len(piece.table))], buffer, filled
        )
    buffer.flags.writeable = False
    return Records(buffer, table)


@kernel(nogil=True)
def _move(origin: Array, table: Array, target: Array, filled: int) -> int:
    for row in range(len(table)):
        message = origin[table[row, START] : table[row, END]]
        room = target[filled : filled + len(message)]
        for i in range(len(message)):
            room[i] = message[i]
        table[row, START] = filled
        table[row, END] = filled = filled + len(message)
    return filled
