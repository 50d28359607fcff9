"""The text of a message definition as types that are safe to decode."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from rosbags.interfaces import Nodetype
from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from hsom_ros.streams.gathering.serialized import FILLER, NUMBER_TYPES
from hsom_ros.streams.limits import DEEPEST, LARGEST_DEFINITION, MIB, MOST_ITEMS


class UnusableType(ValueError):
    """A definition is whole, but past a limit or not supported. The message is a clause."""


@lru_cache(64)  # It takes longer than reading a small bag does.
def parse(definition: str, type_name: str) -> dict[str, Any]:
    """Return the types in the text of a .msg or .idl file, or of several joined."""
    if len(definition) > LARGEST_DEFINITION:
        raise UnusableType(f"its definition is over {LARGEST_DEFINITION // MIB} MiB, the limit")
    definition = definition.replace("\r\n", "\n")
    if re.search(r"^[ \t]*module\s+\w+\s*\{", definition, re.MULTILINE):
        types: dict[str, Any] = {}
        for file in filter(str.strip, re.split(r"={80}\nIDL: .*\n", definition)):
            types.update(get_types_from_idl(re.sub(r"(?m)^[ \t]*#.*", "", file)))
        return types
    # Until 2010, the header was in the package roslib.
    return get_types_from_msg(definition.replace("roslib/Header", "std_msgs/Header"), type_name)


def store_for(type_name: str, find: Callable[[str], Any], is_cdr: bool) -> Typestore:
    """Return a store of one type and all that it holds. `find` gives each one's definition."""
    types: dict[str, Any] = {}
    sizes: dict[str, tuple[int, int, bool]] = {}  # Least items, depth, and whether it takes bytes.

    def add(name: str, outer: tuple[str, ...]) -> tuple[int, int, bool]:
        if name in outer:
            raise UnusableType(f"its definition of {name} holds itself")
        if name not in sizes and len(outer) <= DEEPEST:
            constants, fields = find(name)
            types[name] = (
                constants,
                [(n, _unsigned(kind) if is_cdr else kind) for n, kind in fields],
            )
            each = [measure(kind, (*outer, name)) for n, kind in fields if n != FILLER]
            items, depths, filled = zip((1, 0, is_cdr), *each, strict=True)
            sizes[name] = sum(items), 1 + max(depths), any(filled)
        if name not in sizes or len(outer) + sizes[name][1] > DEEPEST:
            raise UnusableType(f"its definition nests more than {DEEPEST} deep, which is the limit")
        if sum(size[0] for size in sizes.values()) > MOST_ITEMS:
            raise UnusableType(f"its definition has over {MOST_ITEMS:,} parts, which is the limit")
        return sizes[name]

    def measure(kind: Any, outer: tuple[str, ...]) -> tuple[int, int, bool]:
        node, detail = kind
        if node == Nodetype.NAME:
            return add(detail, outer)
        if node == Nodetype.BASE:
            if detail[0] not in (*NUMBER_TYPES, "string"):
                raise UnusableType(f"it has a field of type {detail[0]}, which cannot be read")
            return 1, 0, True
        inner, length = detail
        items, depth, filled = measure(inner, outer)
        if not filled:  # Four bytes could then stand for four billion messages.
            raise UnusableType("it has an array of empty messages")
        is_bulk = inner[0] == Nodetype.BASE and inner[1][0] != "string"
        count = 1 if is_bulk or node == Nodetype.SEQUENCE else length
        return count * items, depth, node == Nodetype.SEQUENCE or length > 0

    add(type_name, ())
    store = get_typestore(Stores.EMPTY)
    store.register({name: types[name] for name in types.keys() - store.fielddefs.keys()})
    store.get_msgdef(type_name)
    return store


def _unsigned(kind: Any) -> Any:
    """In ROS 2 a `byte` is from 0 to 255, as rclpy gives it. rosbags keeps ROS 1's signed one."""
    node, detail = kind
    if node == Nodetype.BASE:
        return node, ("uint8", 0) if detail[0] == "byte" else detail
    return kind if node == Nodetype.NAME else (node, (_unsigned(detail[0]), detail[1]))
