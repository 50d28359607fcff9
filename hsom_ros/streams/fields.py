"""The numbers in a message: where they are, what they are called and how they are fetched."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

from hsom_ros.core.errors import InputError

PATH = re.compile(r"[A-Za-z_]\w*(\[\d+\])*(\.[A-Za-z_]\w*(\[\d+\])*)*", re.ASCII)
NO_STAMP = -1  # For a type that has none. A stamp that was left unset is 0.

# "joint" and "place" may turn out to wrap or to grow. "travel" is known to grow.
# "unknown" may be anything, even a counter. "plain" is taken as it is.
Role = Literal["plain", "unknown", "joint", "place", "travel"]
Values = Sequence[float]


class Field(NamedTuple):
    """One number that a source offers. `speeds` name the fields that hold its rate of change."""

    name: str
    unit: str = ""
    role: Role = "plain"
    speeds: tuple[str, ...] = ()


class Part(NamedTuple):
    """Fields made by `convert` from what lies at `paths`, or taken as they are without it."""

    paths: tuple[str, ...]
    fields: tuple[Field, ...]
    convert: Callable[..., Values] | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Shape:
    """The fields that one kind of message on a topic holds. Compared by identity, for speed."""

    topic: str
    fields: tuple[Field, ...]


class Inspector:
    """Looks into one message, and remembers which lengths and names the answer rests on."""

    def __init__(self, message: Any) -> None:
        self.message = message
        self.lengths: dict[str, int] = {}
        self.texts: dict[str, str] = {}
        self.remarks: list[str] = []

    def get(self, path: str) -> Any:
        value = self.message
        for index, name in re.findall(r"\[(\d+)\]|(\w+)", path):
            value = getattr(value, name) if name else value[int(index)]
        return value

    def has(self, path: str) -> bool:
        try:
            self.get(path)
        except (AttributeError, IndexError, TypeError):
            return False
        return True

    def length(self, path: str) -> int:
        self.lengths[path] = len(self.get(path))
        return self.lengths[path]

    def text(self, path: str) -> str:
        self.texts[path] = self.get(path)
        return self.texts[path]


def members(value: Any) -> list[str]:
    """Return the field names of an rclpy or rosbags message, and none for anything else."""
    if hasattr(value, "get_fields_and_field_types"):
        return list(value.get_fields_and_field_types())
    names: Iterable[str] = getattr(value, "__dict__", ())
    if dataclasses.is_dataclass(value):
        # Those with defaults are the type's constants.
        names = (f.name for f in dataclasses.fields(value) if f.default is dataclasses.MISSING)
    return [name for name in names if not name.startswith("_")]


def name_order(name: str) -> list[str]:
    """Return a key that sorts names by letter in either case, and joint2 before joint10."""
    return [text.zfill(20) if text.isdigit() else text for text in re.split(r"(\d+)", name.lower())]


def compile_fetch(
    parts: Sequence[Part], source: Callable[[str], str], stamp: str | None
) -> Callable[[Any], tuple[int, Values]]:
    """Return a function of `m` that gives the stamp in ns and the parts' values.

    `source` gives the expression for a path. One flat expression is several times as fast as a
    loop over getters, and this runs for every message.
    """
    terms, scope = [], {}
    for number, part in enumerate(parts):
        arguments = ", ".join(source(path) for path in part.paths)
        scope[f"convert{number}"] = part.convert
        terms.append(f"*convert{number}({arguments})," if part.convert else f"{arguments},")
    time = f"{source(f'{stamp}.sec')} * 10**9 + {source(f'{stamp}.nanosec')}" if stamp else NO_STAMP
    values = f"({' '.join(terms)})"
    if len(parts) == 1 and parts[0].convert:
        values = terms[0][1:-1]  # Its result needs no repacking.
    return eval(f"lambda m: ({time}, {values})", scope)


def compile_match(inspector: Inspector) -> Callable[[Any], bool]:
    """Return a test of whether a message has the lengths and names that `inspector` met."""
    # Outer lengths were met first, so no later term can index past an end.
    terms = [f"len({attribute(path)}) == {size}" for path, size in inspector.lengths.items()]
    terms += [f"{attribute(path)} == texts[{i}]" for i, path in enumerate(inspector.texts)]
    return eval(f"lambda m: {' and '.join(terms) or True}", {"texts": [*inspector.texts.values()]})


def attribute(path: str) -> str:
    """Return the expression for `path` in a message `m`. Only a true path gets into code."""
    if not PATH.fullmatch(path):
        raise InputError(f"{path!r:.60} is not a field's path, such as wrench.force.z or data[2].")
    return f"m.{path}"
