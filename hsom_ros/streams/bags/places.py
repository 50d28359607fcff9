"""Where each number lies in a serialised message, found without decoding it."""

import struct
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys.store import Typestore

from hsom_ros.streams.limits import MOST_ITEMS, TooLarge

CODES = {
    **{"bool": "?", "byte": "b", "char": "B", "float32": "f", "float64": "d"},
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
}
CDR_HEADER = 4
FILLER = "structure_needs_at_least_one_member"  # Of an empty type. ROS 1 does not send it.

Place = tuple[int, str]  # An offset, and a code of `struct`.


class Places:
    """Walks one message. Bytes that do not fit the type may raise `struct.error`.

    Attributes:
        structure: The places that decide the others, and those of the texts at or in `names`.
        arrays: For each array of numbers, the place of its first and its length.
    """

    def __init__(
        self,
        store: Typestore,
        type_name: str,
        is_cdr: bool,
        raw: bytes,
        names: frozenset[str] = frozenset(),
    ) -> None:
        self._store, self._is_cdr, self._raw, self._names = store, is_cdr, raw, names
        self.byte_order = ">" if is_cdr and not raw[1] else "<"
        self._position, self._items = CDR_HEADER if is_cdr else 0, 0
        self.structure: list[Place] = [(0, "2s")] if is_cdr else []
        self.arrays: dict[str, tuple[Place, int]] = {}
        self._numbers: dict[str, Place] = {}
        self._message(type_name, "")

    def of(self, path: str) -> Place:
        """Return the place of a number, or of an array of them as bytes. Else raise KeyError."""
        if path in self._numbers:
            return self._numbers[path]
        if path in self.arrays:
            (offset, code), length = self.arrays[path]
            return offset, f"{length * struct.calcsize('<' + code)}s"
        array, _, index = path.removesuffix("]").rpartition("[")
        (offset, code), _ = self.arrays[array]
        return offset + int(index) * struct.calcsize("<" + code), code

    def _message(self, type_name: str, prefix: str) -> None:
        for name, (node, detail) in self._store.get_msgdef(type_name).fields:
            if self._is_cdr or name != FILLER:
                self._field(prefix + name, node, detail)

    def _field(self, path: str, node: Nodetype, detail: Any) -> None:
        self._items += 1
        if self._items > MOST_ITEMS:
            raise TooLarge(f"a message has more than {MOST_ITEMS:,} parts, which is the limit")
        if node == Nodetype.NAME:
            self._message(detail, f"{path}.")
        elif node == Nodetype.BASE and detail[0] == "string":
            length = self._length()
            if path in self._names or path.rpartition("[")[0] in self._names:
                self.structure.append((self._position, f"{length}s"))
            self._position += length
        elif node == Nodetype.BASE:
            self._numbers[path] = self._step(CODES[detail[0]], 1)
        else:
            (item_node, item), length = detail
            length = self._length() if node == Nodetype.SEQUENCE else length
            if item_node != Nodetype.BASE or item[0] == "string":
                for i in range(length):
                    self._field(f"{path}[{i}]", item_node, item)
            elif length:
                self.arrays[path] = self._step(CODES[item[0]], length), length

    def _length(self) -> int:
        self.structure.append(self._step("I", 1))
        length = struct.unpack_from(self.byte_order + "I", self._raw, self._position - 4)[0]
        if length > len(self._raw):
            raise struct.error("a length reaches past the end")
        return length

    def _step(self, code: str, count: int) -> Place:
        size = struct.calcsize("<" + code)
        if self._is_cdr:
            self._position += -(self._position - CDR_HEADER) % size
        offset, self._position = self._position, self._position + size * count
        return offset, code
