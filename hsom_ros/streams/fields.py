"""The numbers in a message: where they are, what they are called and how they are fetched."""

import dataclasses
import keyword
import math
import numbers
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from hsom_ros.common.errors import InputError
from hsom_ros.streams.limits import DEEPEST, LATEST, LONGEST_ARRAY, MOST_FIELDS, TooLarge

_STEP = r"[A-Za-z]\w*(\[(0|[1-9]\d{0,8})\])?"
PATH = re.compile(rf"{_STEP}(\.{_STEP}){{0,{DEEPEST}}}", re.ASCII)
TABLE = "table"  # The topic of a CSV file's columns.
NO_STAMP = -1  # For a type that has none. A stamp that was left unset is 0.

# What a field is, which decides the channels that it may become:
#   plain    Taken as it is.
#   unknown  It may be anything: a counter is left out, and an angle by name may wrap.
#   joint    An angle. If it wraps it becomes a sine and cosine, and if it grows, a rate.
#   place    A position, in metres. If it grows it becomes a rate.
#   travel   Known to grow. It becomes a rate, or is left out if its `speeds` give that.
Role = Literal["plain", "unknown", "joint", "place", "travel"]
Values = Sequence[float]


class Field(NamedTuple):
    """One number that a source offers. `speeds` name the fields that hold its rate of change."""

    name: str
    unit: str = ""
    role: Role = "plain"
    speeds: tuple[str, ...] = ()


class Part(NamedTuple):
    """What a message adapter returns: which values to read, and the fields that they become.

    `convert` takes the value at each of `paths`, such as "pose.position.x" or "data[2]", and
    returns a float for each of `fields`, with NaN for missing. Without it, each path is one field.
    """

    paths: tuple[str, ...]
    fields: tuple[Field, ...]
    convert: Callable[..., Values] | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Schema:
    """The fields that one kind of message on a topic holds. Compared by identity, for speed."""

    topic: str
    fields: tuple[Field, ...]
    type: str = ""


Sample = tuple[Schema, Values, int, int]  # One message. The ints are its stamp and receive time.


class Inspector:
    """One message, as an adapter sees it.

    The adapter's parts are reused for later messages, until something differs that it read with
    `length`, `text` or `names`. What it reads with `get` and `has` is not compared. Sentences that
    it adds to `warnings` reach the user.
    """

    def __init__(self, message: Any) -> None:
        self.message = message
        self.lengths: dict[str, int] = {}
        self.texts: dict[str, str | list[str]] = {}
        self.warnings: list[str] = []
        self._fields_visited = 0

    def count(self, fields: int) -> None:
        """Count so many more `fields` as visited, and raise `TooLarge` past the limit."""
        self._fields_visited += fields
        if self._fields_visited > MOST_FIELDS:
            raise TooLarge(
                f"a message has more than {MOST_FIELDS:,} fields, which is the limit; "
                "pick some, as in /topic.field[2]"
            )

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
        self.texts[path] = text = self.get(path)
        return text

    def names(self, path: str) -> list[str]:
        self.count(len(self.get(path)))
        self.texts[path] = names = list(self.get(path))
        return names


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
    time = str(NO_STAMP)
    if stamp:  # One that no clock gives counts as unset.
        nanoseconds = f"{source(f'{stamp}.sec')} * 10**9 + {source(f'{stamp}.nanosec')}"
        time = f"(time if 0 <= (time := {nanoseconds}) < {LATEST} else 0)"
    terms: list[str] = []
    scope: dict[str, Any] = {"frombuffer": np.frombuffer, "list_of": _list_of}
    for number, part in enumerate(parts):
        arguments = ", ".join(source(path) for path in part.paths)
        scope[f"convert{number}"] = part.convert
        terms.append(f"*convert{number}({arguments})," if part.convert else f"{arguments},")
    values = f"({' '.join(terms)})"
    if len(parts) == 1 and parts[0].convert:
        values = terms[0][1:-1]  # Its result needs no repacking.
    return eval(f"lambda m: ({time}, {values})", scope)


class Expressions:
    """Generates the Python code for paths in messages like the inspected one, in order of use.

    Each inner message or array is fetched once, since with rclpy each dot is a call.
    """

    def __init__(self, inspector: Inspector) -> None:
        self._inspector = inspector
        self._variables = {"": "m"}

    def __call__(self, path: str) -> str:
        value, code = self._inspector.get(path), self._reach(path)
        if isinstance(value, bytes) and len(value) == 1:  # rclpy's form of `byte`.
            return f"ord({code})"
        if isinstance(value, numbers.Integral) and path.endswith("sec"):
            return f"int({code})"
        is_plain = type(value) is float or (
            isinstance(value, np.floating) and self._is_listed(path.rpartition("[")[0])
        )
        is_number = isinstance(value, (numbers.Real, np.bool_))
        return f"float({code})" if is_number and not is_plain else code

    def _is_listed(self, path: str) -> bool:
        """A short NumPy array is turned into a list, whose items are far quicker to take."""
        short = self._inspector.lengths.get(path, math.inf) <= LONGEST_ARRAY
        return short and isinstance(self._inspector.get(path), np.ndarray)

    def _reach(self, path: str) -> str:
        owner, step = re.split(r"(\.\w+$|\[\d+\]$)", attribute(path))[:2]
        owner = owner.removeprefix("m").removeprefix(".")
        if owner in self._variables:
            return self._variables[owner] + step
        code = self._reach(owner)
        code = f"list_of({code})" if self._is_listed(owner) else code
        self._variables[owner] = f"v{len(self._variables)}"
        return f"({self._variables[owner]} := {code}){step}"


def _list_of(values: Any) -> Any:
    return values.tolist() if isinstance(values, np.ndarray) else values


def compile_match(inspector: Inspector) -> Callable[[Any], bool]:
    """Return a test of whether a message has the lengths and names that `inspector` met."""
    # Outer lengths were met first, so no later term can index past an end.
    terms = [f"len({attribute(path)}) == {size}" for path, size in inspector.lengths.items()]
    for i, (path, text) in enumerate(inspector.texts.items()):
        code = attribute(path)
        terms.append(f"{f'[*{code}]' if isinstance(text, list) else code} == texts[{i}]")
    return eval(f"lambda m: {' and '.join(terms) or True}", {"texts": [*inspector.texts.values()]})


def attribute(path: str) -> str:
    """Return the expression for `path` in a message `m`. Only a true path gets into code."""
    if not PATH.fullmatch(path) or any(map(keyword.iskeyword, re.findall(r"\w+", path))):
        raise InputError(f"{path!r:.60} is not a field's path, such as wrench.force.z or data[2].")
    return f"m.{path}"
