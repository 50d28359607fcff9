"""The adapter for a type that has none of its own: its numbers, less those that are no signal."""

import math
import numbers
import re
from collections.abc import Iterator

import numpy as np

from hsom_ros.streams.adapters.geometry import forward_and_up
from hsom_ros.streams.fields import Field, Inspector, Part, Role, below, name_order
from hsom_ros.streams.limits import DEEPEST, LONGEST_ARRAY, TooLarge

# Names of what is no signal. `channel_selection.py` finds more by how they behave.
BOOKKEEPING = re.compile(
    r"header|layout|time|(.*_)?(time)?stamp(_.*)?|n(ano)?secs?|secs?|.*covariance.*"
    r"|(.*_)?(variances?|var|std_?dev|seq|sequence(_(id|num|number))?|counter|crc\d*|checksum)"
    r"|(.*_)?(sn|serial(_?(no|num|number))?|uuid|guid|(device|frame|sensor)_id|version)"
    r"|(.*_)?(reserved?|padding|unused|spare)_?\d*",
    re.IGNORECASE,
)
NAME_LISTS = ("name", "names", "joint_names")
_QUATERNION = re.compile(r"(^|\.)(q|q_d|quat|quaternion)$")


def axes(name: str, unit: str = "", role: Role = "plain") -> tuple[Field, ...]:
    return tuple(Field(below(name, axis), unit, role) for axis in "xyz")


def orientation(paths: list[str], name: str) -> Part:
    """Return the part for a quaternion, whose `paths` are those of x, y, z and w."""
    return Part(
        tuple(paths), axes(below(name, "forward")) + axes(below(name, "up")), forward_and_up
    )


def numeric_parts(
    message: Inspector, path: str, name: str, role: Role, *, raw: bool = False
) -> Iterator[Part]:
    """Yield every number at or under `path`, but for bookkeeping and bulk data.

    With `raw`, bookkeeping is included, and arrays go by place even beside a list of names.
    """
    value = message.get(path)
    message.count(1)
    if path.count(".") + path.count("[") > 2 * DEEPEST:
        raise TooLarge(f"a message nests more than {DEEPEST} deep, which is the limit")
    is_byte = isinstance(value, bytes) and len(value) == 1  # As rclpy gives one.
    if value is None or is_byte or isinstance(value, (numbers.Real, np.bool_)):
        yield Part((path,), (Field(name, "", role),))
    elif inner := message.members(path):
        if sorted(inner) == ["w", "x", "y", "z"] and isinstance(value.w, numbers.Real):
            yield orientation([below(path, axis) for axis in "xyzw"], name)
        elif inner != ["sec", "nanosec"]:
            labels = [] if raw else _names_beside(message, path, inner)
            for member in inner:
                child = below(path, member), below(name, member)
                if not raw and BOOKKEEPING.fullmatch(member):
                    continue
                if labels and _is_array(message.get(child[0])):
                    yield from _array_parts(message, *child, role, raw, labels)
                else:
                    yield from numeric_parts(message, *child, role, raw=raw)
    elif _is_array(value):
        yield from _array_parts(message, path, name, role, raw, [])


def _is_array(value: object) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def _names_beside(message: Inspector, path: str, inner: list[str]) -> list[str]:
    """Return the names that a message gives to the items of its arrays, if it does."""
    for key in filter(inner.__contains__, NAME_LISTS):
        value = message.get(below(path, key))
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            names = message.names(below(path, key))
            return names if all(names) and len({*names}) == len(names) else []
    return []


def _array_parts(
    message: Inspector, path: str, name: str, role: Role, raw: bool, labels: list[str]
) -> Iterator[Part]:
    """Yield an array's items, by name if they have one. A unit `q` is a quaternion, w first."""
    if len(message.get(path)) > LONGEST_ARRAY:
        message.warnings.append(
            f"{path} is left out, as it holds more than {LONGEST_ARRAY} values. "
            f"Pick some by path, as in {path}[0]."
        )
        return
    length = message.length(path)
    if length == len(labels):
        for i in sorted(range(length), key=lambda i: name_order(labels[i])):
            yield from numeric_parts(message, f"{path}[{i}]", below(labels[i], name), role)
        return
    if length == 4 and _QUATERNION.search(path):
        values = message.get(path)
        if isinstance(values[0], numbers.Real) and not abs(math.hypot(*values) - 1) > 0.01:
            yield orientation([f"{path}[{i}]" for i in (1, 2, 3, 0)], name)
            return
    for i in range(length):
        item, label = f"{path}[{i}]", f"{name}[{i}]"
        for key in ("child_frame_id", "name"):  # Named items may come in any order.
            if isinstance(getattr(message.get(item), key, None), str):
                text = message.text(f"{item}.{key}")
                label = f"{name}.{text}" if text else label
        yield from numeric_parts(message, item, label, role, raw=raw)
