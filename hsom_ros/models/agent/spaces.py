"""Gymnasium's spaces, as one row of numbers in and one index out."""

import itertools
import math
import textwrap
from typing import Any

import numpy as np
from gymnasium import spaces

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.missing import unmasked
from hsom_ros.models.agent.config import MAX_ACTIONS, MAX_CHANNELS, MAX_NESTING
from hsom_ros.models.agent.step import LARGEST

# The maps hold float32, in which these are all exact.
_MOST_VALUES = 2**22


class Observations:
    """Reads observations into rows. A discrete value takes one channel, not a one-hot vector."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space = space
        self.channels = _count_numbers(space)
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise InputError(
                f"An observation must hold 1 to {MAX_CHANNELS} numbers, not {self.channels}."
            )
        flat: Any = spaces.flatten_space(_as_boxes(space))
        self.low, self.high = flat.low, flat.high
        self.discrete = np.isfinite(self.low)
        if (self.high - self.low)[self.discrete].max(initial=0) >= _MOST_VALUES:
            raise InputError(f"A discrete observation may have at most {_MOST_VALUES} values.")
        parts = space if isinstance(space, spaces.Tuple) else ()
        nested = space.shape is None and {part.shape for part in parts} != {()}
        self._branches = _branches(space) if nested else None

    def read(self, observation: Any) -> Array:
        """Return a row of the right size. The compiled step checks its values.

        The order is that of `spaces.flatten`, which would take longer than the whole step.
        """
        try:
            if self._branches is None:
                row: Any = np.array(unmasked(observation), np.float64).ravel()
            else:
                leaves = _leaves(observation, self._branches, [])
                row = np.concatenate([*map(unmasked, leaves)], axis=None, dtype=np.float64)
        except (LookupError, TypeError, ValueError, OverflowError):
            row = None
        if row is None or row.size != self.channels:
            raise InputError(
                f"The observation {brief(observation)} is not in {in_brief(self.space)}."
            )
        return row

    def explain(self, row: Array, channel: int) -> str:
        """Say what is wrong with a channel that the compiled step refused."""
        wanted = wanted_number(row[channel])
        if self.discrete[channel]:
            wanted = f"a whole number from {self.low[channel]:.0f} to {self.high[channel]:.0f}"
        return f"Channel {channel} of the observation is {row[channel]:g}, but must be {wanted}."


class Actions:
    """Numbers the actions of a space from 0. The last part of a MultiDiscrete changes fastest."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        if not isinstance(space, (spaces.Discrete, spaces.MultiDiscrete)):
            raise InputError(
                f"The agent takes Discrete or MultiDiscrete actions, not {type(space).__name__}. "
                "Wrap the environment so that it offers a few fixed actions."
            )
        self.space = space
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec).tolist()
        self.count = math.prod(sizes)
        if self.count > MAX_ACTIONS:
            raise InputError(f"There are {self.count} actions in all; the limit is {MAX_ACTIONS}.")
        self._table = np.array([*itertools.product(*map(range, sizes))]) + np.ravel(space.start)
        self._table = self._table.astype(space.dtype).reshape(self.count, *space.shape or ())
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else None

    def write(self, index: int) -> Any:
        return self._table[index].copy() if self._first is None else self._first + index


def wanted_number(refused: float) -> str:
    return f"below {LARGEST:g} in size" if math.isfinite(refused) else "a finite number"


def in_brief(space: spaces.Space[Any]) -> str:
    return textwrap.shorten(repr(space), 200, placeholder=" ...")


def outline(space: Any) -> Any:
    """Return all of a space that an agent depends on, in a form that can be compared."""
    if isinstance(space, spaces.Dict):
        return {key: outline(part) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return [outline(part) for part in space]
    if isinstance(space, (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)):
        return space.shape, *(np.ravel(bound).tolist() for bound in _bounds(space))
    return isinstance(space, spaces.Box), space.shape


def describe_space(space: Any) -> dict[str, Any]:
    """Return a space as data that JSON can hold."""
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "parts": [[key, describe_space(s)] for key, s in space.items()]}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [describe_space(part) for part in space]}
    kind = next(kind for kind in _FIELDS if isinstance(space, getattr(spaces, kind)))
    fields = {name: np.asarray(getattr(space, name)).tolist() for name in _FIELDS[kind]}
    return {"kind": kind, "dtype": space.dtype.name, **fields}


def build_space(description: dict[str, Any]) -> spaces.Space[Any]:
    """Return the space that `describe_space` described."""
    kind = description["kind"]
    if kind == "Dict":
        return spaces.Dict([(key, build_space(part)) for key, part in description["parts"]])
    if kind == "Tuple":
        return spaces.Tuple(map(build_space, description["parts"]))
    fields = {name: description[name] for name in _FIELDS[kind]}
    if kind in ("Box", "MultiDiscrete"):
        fields = {name: np.array(value, description["dtype"]) for name, value in fields.items()}
    # Gymnasium 1.0 has only the default type of Discrete.
    if kind != "MultiBinary" and (kind, description["dtype"]) != ("Discrete", "int64"):
        fields["dtype"] = description["dtype"]
    return getattr(spaces, kind)(**fields)


_FIELDS = {
    "Box": ("low", "high"),
    "Discrete": ("n", "start"),
    "MultiBinary": ("n",),
    "MultiDiscrete": ("nvec", "start"),
}


def _parts(space: Any) -> list[tuple[Any, Any]]:
    return list(space.items() if isinstance(space, spaces.Dict) else enumerate(space))


def _count_numbers(space: Any, depth: int = 0) -> int:
    """Check an observation space, at a cost that does not grow with the size of its arrays."""
    if any(isinstance(space, getattr(spaces, kind)) for kind in _FIELDS):
        return math.prod(space.shape)
    if not isinstance(space, (spaces.Dict, spaces.Tuple)):
        raise InputError(
            "The agent takes Discrete, MultiDiscrete, MultiBinary, Box, Tuple and Dict "
            f"observations, not {type(space).__name__}."
        )
    if depth == MAX_NESTING:
        raise InputError(f"Tuples and Dicts may be nested {MAX_NESTING} deep at most.")
    for key, _ in _parts(space):
        if not isinstance(key, (str, int)):  # A model file could not hold it.
            raise InputError(f"The keys of a Dict must be text or whole numbers, not {brief(key)}.")
    return sum(_count_numbers(part, depth + 1) for _, part in _parts(space))


def _branches(space: Any) -> list[tuple[Any, Any]] | None:
    """Return the key of each part, with that part's own branches. An array has none."""
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        return [(key, _branches(part)) for key, part in _parts(space)]
    return None


def _leaves(observation: Any, branches: list[tuple[Any, Any]], found: list[Any]) -> list[Any]:
    if len(observation) != len(branches):
        raise ValueError
    for key, inner in branches:
        if inner is None:
            found.append(observation[key])
        else:
            _leaves(observation[key], inner, found)
    return found


def _bounds(space: Any) -> list[Array]:
    """Only discrete spaces keep their bounds."""
    if isinstance(space, spaces.Box):
        low, high = -np.inf, np.inf
    elif isinstance(space, spaces.MultiBinary):
        low, high = 0, 1
    else:
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        low, high = space.start, space.start + (sizes - 1.0)
    return [np.full(space.shape or (), bound, np.float64) for bound in (low, high)]


def _as_boxes(space: Any) -> spaces.Space[Any]:
    """Return `space` with each part as a Box of float64."""
    if isinstance(space, (spaces.Dict, spaces.Tuple)):
        return spaces.Tuple([_as_boxes(part) for _, part in _parts(space) if _count_numbers(part)])
    low, high = _bounds(space)
    return spaces.Box(low, high, dtype=np.float64)
