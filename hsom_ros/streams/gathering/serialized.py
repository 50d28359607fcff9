"""Messages as ROS serialises them, read without making an object of each.

One message of a kind is decoded, for its adapter to look at. Its type's definition then becomes
instructions for the kernel in `walk.py`, which reads that message and all that are like it.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from rosbags.interfaces import Nodetype

from hsom_ros._jit.state_pointer import bound, pointer_to
from hsom_ros.common.arrays import Array
from hsom_ros.streams.fields import Inspector, Schema, below
from hsom_ros.streams.gathering import walk
from hsom_ros.streams.limits import MOST_ITEMS, TooLarge
from hsom_ros.streams.plan import Gathered, Plan
from hsom_ros.streams.samples import Ragged

NUMBER_TYPES = {
    **{"bool": "?", "byte": "i1", "char": "u1", "float32": "f4", "float64": "f8"},
    **{f"int{8 * size}": f"i{size}" for size in (1, 2, 4, 8)},
    **{f"uint{8 * size}": f"u{size}" for size in (1, 2, 4, 8)},
}
FILLER = "structure_needs_at_least_one_member"  # Of an empty type. ROS 1 does not send it.
_READS = {"f": walk.REAL, "i": walk.SIGNED, "u": walk.UNSIGNED, "b": walk.BOOLEAN}
_UNREAD = "*"  # The path of what no plan looks at.


class MessageDefinition(Protocol):
    """A message type, and the way to decode one message of it."""

    type: str
    is_cdr: bool
    most_padding: int  # Bytes that may follow the last field.

    def fields(self, type_name: str) -> Sequence[tuple[str, Any]]:
        """Return the fields of it or of a type within it, as rosbags describes them."""

    def __call__(self, raw: bytes) -> Any: ...


class Serialized(NamedTuple):
    format: MessageDefinition
    buffer: Array  # Of bytes, and read-only.
    spans: Array  # Each message's start and end in it.
    received: Array
    order: Array

    @classmethod
    def of_one(
        cls, definition: MessageDefinition, raw: bytes, received: Array, order: Array
    ) -> Any:
        spans = np.array(((0, len(raw)),))
        return cls(definition, np.frombuffer(raw, np.uint8), spans, received, order)

    @property
    def type(self) -> str:
        return self.format.type

    def decode(self, row: int) -> Any:
        return self.format(self.buffer[slice(*self.spans[row])].tobytes())

    def gatherer(self, plan: Plan, row: int) -> "_Gatherer":
        big_endian = self.format.is_cdr and not self.buffer[self.spans[row, 0] + 1]
        return _Gatherer(self.format, plan, big_endian)


def fits(definition: MessageDefinition, raw: bytes) -> bool:
    """Say whether the bytes are of this type. Too many parts to decode raise `TooLarge`."""
    row = np.zeros(1, np.int64)
    message = Serialized.of_one(definition, raw, row, row)
    nothing = Plan(Schema("", ()), [], Inspector(None))
    return bool(len(message.gatherer(nothing, 0)(message, row).rows))


def prepare() -> None:
    """Compile now, so that the first live message does not wait."""
    _bound_gather(np.zeros((0, 4), np.int64), b"", False, False, 0)


def _bound_gather(instructions: Array, texts: bytes, *options: Any) -> Any:
    constants, repeats = np.frombuffer(texts, np.uint8), np.zeros(len(instructions), np.int64)
    pointer = pointer_to(walk.Program(instructions, constants, repeats, *options))
    return bound(walk.gather, pointer, constants, instructions, repeats, instructions, np.eye(2))


class _Gatherer:
    def __init__(self, definition: MessageDefinition, plan: Plan, big_endian: bool) -> None:
        self._definition, self._plan = definition, plan
        self._order: Any = ">" if big_endian else "<"
        self._instructions: list[list[int]] = []
        self._texts = bytearray()
        self._dtypes: dict[int, Any] = {}
        self._indices: defaultdict[str, set[int]] = defaultdict(set)
        for path in (*plan.numbers, *plan.arrays, *plan.message.lengths, *plan.message.texts):
            for index in re.finditer(r"\[(\d+)\]", path):
                self._indices[path[: index.start()]].add(int(index[1]))
        self._field("", Nodetype.NAME, definition.type)
        instructions = np.array(self._instructions, np.int64).reshape(-1, 4)
        reads = np.count_nonzero(instructions[:, 0] >= walk.REAL)
        if (reads, len(self._dtypes)) != (len(plan.numbers), len(plan.arrays)):
            raise ValueError("the adapter reads what is neither a number nor an array of them")
        options = bool(definition.is_cdr), bool(big_endian), definition.most_padding
        self._gather = _bound_gather(instructions, bytes(self._texts), *options)
        self._width, self._height = len(plan.numbers), 2 + 2 * len(plan.arrays)

    def __call__(self, block: Serialized, rows: Array) -> Gathered:
        out = np.empty((self._height, len(rows)), np.int64)
        numbers = np.empty((len(rows), self._width))
        taken = self._gather(block.buffer, block.spans, rows, out, numbers)
        if taken == walk.TOO_MANY:
            raise TooLarge(f"a message has more than {MOST_ITEMS:,} parts, which is the limit")
        arrays = [
            Ragged(block.buffer, out[2 + 2 * i, :taken], out[3 + 2 * i, :taken], self._dtypes[i])
            for i in range(len(self._dtypes))
        ]
        return Gathered(out[0, :taken], out[1, : len(rows) - taken], numbers[:taken], arrays)

    def _add(self, operation: int, size: int = 1, count: int = 1, argument: int = -1) -> None:
        self._instructions.append([operation, size, count, argument])

    def _field(self, path: str, node: Any, detail: Any) -> None:
        if node == Nodetype.NAME:
            for name, kind in self._definition.fields(detail):
                if self._definition.is_cdr or name != FILLER:
                    self._field(below(path, name), *kind)
        elif node != Nodetype.BASE:
            self._array(path, detail[0], None if node == Nodetype.SEQUENCE else detail[1])
        elif detail[0] == "string":
            self._add(walk.LENGTH, 4, walk.LAST)
            if (text := self._plan.message.texts.get(path)) is None:
                self._add(walk.ITEMS, 1, walk.LAST)
            else:
                self._add(walk.TEXT, 1, len(text.encode()), len(self._texts))
                self._texts += text.encode()
        else:
            dtype, column = np.dtype(NUMBER_TYPES[detail[0]]), self._plan.numbers.get(path, -1)
            self._add(walk.ITEMS if column < 0 else _READS[dtype.kind], dtype.itemsize, 1, column)

    def _array(self, path: str, item: Any, length: int | None) -> None:
        if length is None:
            length = self._plan.message.lengths.get(path, walk.LAST)
            self._add(walk.LENGTH, 4, length)
        is_numbers = item[0] == Nodetype.BASE and item[1][0] != "string"
        dtype = np.dtype(NUMBER_TYPES[item[1][0]] if is_numbers else "u1")
        if is_numbers and (slot := self._plan.arrays.get(path)) is not None:
            self._dtypes[slot] = dtype.newbyteorder(self._order)
            self._add(walk.ARRAY, dtype.itemsize, length, slot)
        done = 0
        for index in [*sorted(self._indices.get(path, ())), length]:
            if index != done and is_numbers:
                self._add(walk.ITEMS, dtype.itemsize, index - done)
            elif index != done:
                self._repeat(item, index - done)
            if index != length:
                self._field(f"{path}[{index}]", *item)
            done = index + 1

    def _repeat(self, item: Any, count: int) -> None:
        first = len(self._instructions)
        self._add(walk.REPEAT, 1, count)
        self._field(_UNREAD, *item)
        self._instructions[first][3] = len(self._instructions)
        self._add(walk.END, 1, 1, first)
