"""Reading a plan's numbers straight from serialised messages.

Building a message object takes longer than all the rest of a replay. But most messages on a topic
have the same length and keep each number in the same place. So rosbags decodes the first, and the
others need one `struct` call to check that they are laid out like it and one to read them.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from rosbags.interfaces import Nodetype

from hsom_ros.streams.bags.decoding import Decoder
from hsom_ros.streams.fields import Shape, Values, compile_fetch
from hsom_ros.streams.topics import Plan

CODES = {
    **{"bool": "?", "byte": "b", "char": "B", "float32": "f", "float64": "d"},
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
}
CDR_HEADER = 4


class Shortcut(NamedTuple):
    """If `structure(raw) == expected`, then `fetch(numbers(raw))` gives the stamp and values."""

    structure: Callable[[bytes], tuple[Any, ...]]
    expected: tuple[Any, ...]
    numbers: Callable[[bytes], tuple[Any, ...]]
    fetch: Callable[[Any], tuple[int, Values]]
    shape: Shape


def make_shortcut(plan: Plan, decoder: Decoder, raw: bytes) -> Shortcut | None:
    """Return a shortcut for messages like `raw`, unless the plan reads whole arrays."""
    paths = {path for part in plan.parts for path in part.paths}
    paths |= {f"{plan.stamp}.sec", f"{plan.stamp}.nanosec"} if plan.stamp else set()
    walk = _Walk(decoder, raw, plan.named_by)
    try:
        walk.message(decoder.type, "")
        places = {path: walk.place(path) for path in paths}
    except KeyError:
        return None
    order = sorted(places, key=places.__getitem__)
    index = {path: f"m[{i}]" for i, path in enumerate(order)}
    structure = _struct(walk.byte_order, walk.structure).unpack_from
    numbers = _struct(walk.byte_order, [places[path] for path in order]).unpack_from
    fetch = compile_fetch(plan.parts, index.__getitem__, plan.stamp)
    return Shortcut(structure, structure(raw), numbers, fetch, plan.shape)


def _struct(byte_order: str, places: list[tuple[int, str]]) -> struct.Struct:
    layout, position = byte_order, 0
    for offset, code in places:
        layout += f"{offset - position}x{code}"
        position = offset + struct.calcsize(byte_order + code)
    return struct.Struct(layout)


class _Walk:
    """Finds the offset of each number in a message that is known to decode."""

    def __init__(self, decoder: Decoder, raw: bytes, names: frozenset[str]) -> None:
        self._store, self._is_cdr, self._raw, self._names = (
            decoder.store,
            decoder.is_cdr,
            raw,
            names,
        )
        self.byte_order = ">" if self._is_cdr and not raw[1] else "<"
        self._position = CDR_HEADER if self._is_cdr else 0
        self.structure = [(0, "2s")] if self._is_cdr else []  # What decides the offsets and names.
        self._numbers: dict[str, tuple[int, str]] = {}
        self._arrays: dict[str, tuple[int, str]] = {}

    def place(self, path: str) -> tuple[int, str]:
        if path in self._numbers:
            return self._numbers[path]
        array, _, index = path.removesuffix("]").rpartition("[")
        offset, code = self._arrays[array]
        return offset + int(index) * struct.calcsize("<" + code), code

    def message(self, type_name: str, prefix: str) -> None:
        for name, (node, detail) in self._store.get_msgdef(type_name).fields:
            if self._is_cdr or name != "structure_needs_at_least_one_member":
                self._field(prefix + name, node, detail)

    def _field(self, path: str, node: Nodetype, detail: Any) -> None:
        if node == Nodetype.NAME:
            self.message(detail, f"{path}.")
        elif node == Nodetype.BASE and detail[0] == "string":
            length = self._length()
            if path in self._names:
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
                self._arrays[path] = self._step(CODES[item[0]], length)

    def _length(self) -> int:
        self.structure.append(self._step("I", 1))
        return struct.unpack_from(self.byte_order + "I", self._raw, self._position - 4)[0]

    def _step(self, code: str, count: int) -> tuple[int, str]:
        size = struct.calcsize("<" + code)
        if self._is_cdr:
            self._position += -(self._position - CDR_HEADER) % size
        offset, self._position = self._position, self._position + size * count
        return offset, code
