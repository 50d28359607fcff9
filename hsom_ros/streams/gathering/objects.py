"""Messages that are Python objects: rclpy's, rosbags', or decoded from JSON or protobuf."""

from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.streams.fields import steps
from hsom_ros.streams.plan import Gathered, Plan
from hsom_ros.streams.samples import Ragged

Getter = Callable[[Any], Any]
_MISFIT = (AttributeError, IndexError, TypeError, ValueError, OverflowError)


class Objects(NamedTuple):
    type: str
    messages: Sequence[Any]
    received: Array
    order: Array

    @property
    def format(self) -> str:
        return self.type

    def decode(self, row: int) -> Any:
        return self.messages[row]

    def gatherer(self, plan: Plan, row: int) -> "_Gatherer":
        return _Gatherer(plan)


class _Gatherer:
    def __init__(self, plan: Plan) -> None:
        example = plan.message
        # Outer lengths were met first, so no later one can index past an end.
        self._lengths = [(_getter(steps(path)), size) for path, size in example.lengths.items()]
        self._keys = [(_getter(steps(path)), {*keys}) for path, keys in example.keys.items()]
        self._texts, self._expected = _joint_getter(list(example.texts)), [*example.texts.values()]
        self._numbers, self._width = _joint_getter(list(plan.numbers)), len(plan.numbers)
        # rclpy gives a `byte` as bytes.
        self._bytes = [i for p, i in plan.numbers.items() if isinstance(example.get(p), bytes)]
        self._arrays = [
            (_getter(steps(path)), _item_type(example.get(path))) for path in plan.arrays
        ]

    def __call__(self, block: Objects, rows: Array) -> Gathered:
        taken, others, numbers = list[int](), list[int](), np.empty((len(rows), self._width))
        for row in rows.tolist():
            try:
                fits = self._read(block.messages[row], numbers[len(taken)])
            except _MISFIT:
                fits = False
            (taken if fits else others).append(row)
        arrays = [Ragged.of([get(block.messages[i]) for i in taken], t) for get, t in self._arrays]
        return Gathered(np.array(taken, int), np.array(others, int), numbers[: len(taken)], arrays)

    def _read(self, message: Any, out: Array) -> bool:
        for get, size in self._lengths:
            if len(get(message)) != size:
                return False
        for get, keys in self._keys:
            if vars(get(message)).keys() != keys:
                return False
        if self._texts(message) != self._expected:
            return False
        numbers = self._numbers(message)
        for place in self._bytes:
            numbers[place] = ord(numbers[place])
        out[:] = numbers
        return True


def _item_type(array: Any) -> Any:
    if isinstance(array, bytes):
        return np.uint8
    return float if isinstance(array, list) else np.asarray(array).dtype


def _getter(path: Sequence[str | int]) -> Getter:
    getters: list[Getter] = []
    for is_name, run in groupby(path, lambda step: isinstance(step, str)):
        each = list(run)
        getters += [attrgetter(".".join(map(str, each)))] if is_name else map(itemgetter, each)

    def get(value: Any) -> Any:
        for getter in getters:
            value = getter(value)
        return value

    return getters[0] if len(getters) == 1 else get


def _joint_getter(paths: list[str]) -> Callable[[Any], list[Any]]:
    """Return a function that lists the values at `paths`. Neighbours share one call."""
    groups = []
    for owner, run in groupby(map(steps, paths), lambda path: path[:-1]):
        ends: list[Any] = [path[-1] for path in run]
        pick = itemgetter(*ends) if isinstance(ends[0], int) else attrgetter(*ends)
        groups.append((_getter(owner), pick, len(ends) > 1))

    def get(message: Any) -> list[Any]:
        values: list[Any] = []
        for get_owner, pick, several in groups:
            found = pick(get_owner(message))
            values += found if several else (found,)
        return values

    return get
