"""How to make samples from the messages that have one set of array lengths and names."""

import re
from collections.abc import Callable
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.streams.fields import NO_STAMP, Inspector, Part, Schema
from hsom_ros.streams.limits import LATEST
from hsom_ros.streams.samples import Ragged

_STAMPS = ("header.stamp", "stamp", "timestamp")
_HALVES = (("sec", "nanosec"), ("secs", "nsecs"), ("sec", "nsec"), ("seconds", "nanos"))


class Gathered(NamedTuple):
    rows: Array  # The messages that fit the plan.
    others: Array
    numbers: Array  # (rows, the plan's `numbers`)
    arrays: list[Ragged]


class Messages(Protocol):
    """A block of one topic's messages. Rows index `received` and `order`."""

    @property
    def type(self) -> str: ...
    @property
    def format(self) -> Any:
        """It is hashable. Blocks with equal formats can share what `gatherer` returns."""

    @property
    def received(self) -> Array: ...
    @property
    def order(self) -> Array: ...
    def decode(self, row: int) -> Any: ...
    def gatherer(self, plan: "Plan", row: int) -> Callable[[Any, Array], Gathered]:
        """Return a function of a block and some rows, for messages like the one just decoded."""


class Plan:
    """Joins an adapter's parts. It fits the messages that are like the inspected one.

    Attributes:
        numbers, arrays: The paths to gather.
        message: The inspected one, with the lengths, texts and keys that others must share.
    """

    def __init__(self, schema: Schema, parts: list[Part], message: Inspector) -> None:
        self.schema, self.message = schema, message
        self.numbers: dict[str, int] = {}
        self.arrays: dict[str, int] = {}
        stamp = _find_stamp(schema.type, message)
        self._stamp = np.array([(self._number(p), ns) for p, ns in stamp], np.int64).reshape(-1, 2)
        self._converted: list[tuple[Part, slice, list[tuple[str, Any]]]] = []
        columns: list[int] = []
        for part in parts:
            if part.convert:
                place = slice(len(columns), len(columns) + len(part.fields))
                self._converted.append((part, place, [self._argument(p) for p in part.paths]))
                columns += [-1] * len(part.fields)
            else:
                columns += [self._number(p) for p, _ in zip(part.paths, part.fields, strict=True)]
        self._columns = np.array(columns, np.int64)

    def convert(self, numbers: Array, arrays: list[Ragged]) -> tuple[Array, Array]:
        """Return the fields' values and the stamps."""
        values = np.empty((len(numbers), len(self._columns)))
        stamps = np.empty(len(numbers), np.int64)
        _copy_plain(numbers, self._columns, self._stamp, values, stamps)
        given: Any = {"number": numbers.T.copy(), "array": arrays} if self._converted else {}
        for part, place, arguments in self._converted:
            assert part.convert
            made = part.convert(*[given[kind][key] if kind else key for kind, key in arguments])
            if len(made) != len(part.fields):
                raise InputError(
                    f"The adapter of {self.schema.type} must return one array for each of its "
                    f"{len(part.fields)} fields, and returned {len(made)}."
                )
            if isinstance(made, np.ndarray) and made.ndim == 2:
                values[:, place] = made.T
            else:
                for column, field in enumerate(made, place.start):
                    values[:, column] = field
        return values, stamps

    def _argument(self, path: str) -> tuple[str, Any]:
        value = self.message.get(path)
        self._fix_lengths(path)
        if isinstance(value, str):
            return "", self.message.text(path)
        if hasattr(value, "__len__") and not (isinstance(value, bytes) and len(value) == 1):
            return "array", self.arrays.setdefault(path, len(self.arrays))
        return "number", self._number(path)

    def _number(self, path: str) -> int:
        self._fix_lengths(path)
        return self.numbers.setdefault(path, len(self.numbers))

    def _fix_lengths(self, path: str) -> None:
        for bracket in re.finditer(r"\[", path):
            if path[: bracket.start()] not in self.message.lengths:
                self.message.length(path[: bracket.start()])


def _find_stamp(type_name: str, message: Inspector) -> list[tuple[str, int]]:
    """Return the paths that add up to the stamp, each with its unit in ns."""

    def is_whole(path: str) -> bool:
        return message.has(path) and isinstance(message.get(path), Integral)

    for stamp in filter(message.has, _STAMPS):
        for seconds, rest in _HALVES:
            if is_whole(f"{stamp}.{seconds}") and is_whole(f"{stamp}.{rest}"):
                return [(f"{stamp}.{seconds}", 10**9), (f"{stamp}.{rest}", 1)]
    return (
        [("timestamp", 1000)] if type_name.startswith("px4_msgs/") and is_whole("timestamp") else []
    )


@kernel(nogil=True)
def _copy_plain(numbers: Array, columns: Array, stamp: Array, values: Array, stamps: Array) -> None:
    for row in range(len(numbers)):
        for field in range(len(columns)):
            values[row, field] = numbers[row, columns[field]] if columns[field] >= 0 else np.nan
        total, exact = 0.0, 0
        for term in range(len(stamp)):
            number = numbers[row, stamp[term, 0]]
            total += number * stamp[term, 1] if abs(number) < LATEST else np.nan
            exact += int(number) * stamp[term, 1] if abs(number) < LATEST else 0
        # A stamp that no clock gives counts as unset.
        stamps[row] = NO_STAMP if not len(stamp) else exact if 0 <= total < LATEST else 0


def prepare() -> None:
    """Compile now, so that the first live message does not wait."""
    Plan(Schema("", ()), [], Inspector(None)).convert(np.zeros((0, 0)), [])
