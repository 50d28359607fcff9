"""Reading a plan's numbers straight from serialised messages.

Building a message object takes longer than all the rest of a replay. But most messages on a topic
have the same length and keep each number in the same place. So rosbags decodes the first, and the
others need one `struct` call to check that they are laid out like it and one to read them.
"""

import struct
from collections.abc import Callable
from typing import Any, NamedTuple

from hsom_ros.streams.bags.decoding import Decoder
from hsom_ros.streams.bags.places import Place, Places
from hsom_ros.streams.fields import Schema, Values, compile_fetch
from hsom_ros.streams.topics import Plan


class Shortcut(NamedTuple):
    """If `structure(raw) == expected`, then `fetch(numbers(raw))` gives the stamp and values."""

    structure: Callable[[bytes], tuple[Any, ...]]
    expected: tuple[Any, ...]
    numbers: Callable[[bytes], tuple[Any, ...]]
    fetch: Callable[[Any], tuple[int, Values]]
    schema: Schema


def make_shortcut(plan: Plan, decoder: Decoder, raw: bytes) -> Shortcut | None:
    """Return a shortcut for messages like `raw`, unless the plan reads a text."""
    paths = {path for part in plan.parts for path in part.paths}
    paths |= {f"{plan.stamp}.sec", f"{plan.stamp}.nanosec"} if plan.stamp else set()
    try:
        walk = Places(decoder.store, decoder.type, decoder.is_cdr, raw, plan.named_by)
        places = {path: walk.of(path) for path in paths}
        order = sorted(places, key=places.__getitem__)
        numbers = _struct(walk.byte_order, [places[path] for path in order]).unpack_from
        numbers(raw)
    except (KeyError, struct.error):  # The second if it reads both an array and an item of it.
        return None
    code = {path: f"m[{i}]" for i, path in enumerate(order)}
    for path in paths & walk.arrays.keys():
        code[path] = f"frombuffer({code[path]}, '{walk.byte_order}{walk.arrays[path][0][1]}')"
    structure = _struct(walk.byte_order, walk.structure).unpack_from
    fetch = compile_fetch(plan.parts, code.__getitem__, plan.stamp)
    return Shortcut(structure, structure(raw), numbers, fetch, plan.schema)


def _struct(byte_order: str, places: list[Place]) -> struct.Struct:
    layout, position = byte_order, 0
    for offset, code in places:
        layout += f"{offset - position}x{code}"
        position = offset + struct.calcsize(byte_order + code)
    return struct.Struct(layout)
