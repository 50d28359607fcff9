"""The numbers in a message: where they are and what they are called."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

from hsom_ros.streams.limits import DEEPEST, MOST_FIELDS, TooLarge

_STEP = r"[A-Za-z]\w*(\[(0|[1-9]\d{0,8})\])?"
PATH = re.compile(rf"{_STEP}(\.{_STEP}){{0,{DEEPEST}}}", re.ASCII)
TABLE = "table"  # The topic of a CSV file's columns.
UNKNOWN_TYPE = "unknown"  # Of messages whose file does not name it.
NO_STAMP = -1  # For a type that has none. A stamp that was left unset is 0.

# What a field is, which decides the channels that it may become:
#   plain    Taken as it is.
#   unknown  It may be anything: a counter is left out, and an angle by name may wrap.
#   joint    An angle. If it wraps it becomes a sine and cosine, and if it grows, a rate.
#   place    A position, in metres. If it grows it becomes a rate.
#   travel   Known to grow. It becomes a rate, or is left out if its `speeds` give that.
Role = Literal["plain", "unknown", "joint", "place", "travel"]


class Field(NamedTuple):
    """One number that a source offers. `speeds` name the fields that hold its rate of change."""

    name: str
    unit: str = ""
    role: Role = "plain"
    speeds: tuple[str, ...] = ()
    command: bool = False


class Part(NamedTuple):
    """What a message adapter returns: which values to read, and the fields that they become.

    `convert` works on a block of messages. For each of `paths`, such as "pose.position.x" or
    "data[2]", it takes an array with each message's number; a `Ragged` if the path is a whole
    array; or a text. It returns an array for each of `fields`, with NaN for missing. Without it,
    each path is one field.
    """

    paths: tuple[str, ...]
    fields: tuple[Field, ...]
    convert: Callable[..., Any] | None = None

    def narrowed(self, kept: list[int]) -> "Part":
        """Return this part with only the fields at the indices `kept`."""
        convert, fields = self.convert, tuple(self.fields[i] for i in kept)
        if len(kept) == len(self.fields):
            return self
        if convert is None:
            return Part(tuple(self.paths[i] for i in kept), fields)

        def convert_some(*arguments: Any) -> list[Any]:
            values = convert(*arguments)
            return [values[i] for i in kept]

        return Part(self.paths, fields, convert_some)


@dataclasses.dataclass(frozen=True, eq=False)
class Schema:
    """The fields that one kind of message on a topic holds. Compared by identity, for speed."""

    topic: str
    fields: tuple[Field, ...]
    type: str = ""


class Inspector:
    """One message, as an adapter sees it.

    The adapter's parts are reused for later messages, until something differs that it read with
    `length`, `text`, `names` or `members`. What it reads with `get` and `has` is not compared.
    Sentences that it adds to `warnings` reach the user.
    """

    def __init__(self, message: Any) -> None:
        self.message = message
        self.lengths: dict[str, int] = {}
        self.texts: dict[str, str] = {}
        self.keys: dict[str, list[str]] = {}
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
        for step in steps(path):
            value = value[step] if isinstance(step, int) else getattr(value, step)
        return value

    def has(self, path: str) -> bool:
        try:
            self.get(path)
        except (AttributeError, IndexError, TypeError):
            return False
        return True

    def length(self, path: str) -> int:
        """Return an array's length. An export leaves out one that is empty."""
        if not self.has(path):
            return 0
        self.lengths[path] = len(self.get(path))
        return self.lengths[path]

    def text(self, path: str) -> str:
        self.texts[path] = text = self.get(path)
        return text

    def names(self, path: str) -> list[str]:
        self.count(self.length(path))
        names = list(self.get(path)) if self.has(path) else []
        self.texts |= {f"{path}[{i}]": name for i, name in enumerate(names)}
        return names

    def members(self, path: str) -> list[str]:
        value = self.get(path)
        if isinstance(value, SimpleNamespace):  # As JSON's, whose fields may come and go.
            self.keys[path] = list(vars(value))
        return members(value)


def steps(path: str) -> list[str | int]:
    """Return the names and indices along a path."""
    return [name or int(index) for index, name in re.findall(r"\[(\d+)\]|(\w+)", path)]


def below(path: str, name: str) -> str:
    return f"{path}.{name}" if path and name else path or name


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
