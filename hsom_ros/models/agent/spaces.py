"""Gymnasium's spaces, as one row of numbers in and one index out."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from hsom_ros.core.arrays import Array
from hsom_ros.core.errors import InputError, brief
from hsom_ros.models.agent.config import MAX_ACTIONS, MAX_CHANNELS

# The maps hold float32, in which these are all exact.
_MOST_VALUES = 2**22


class Observations:
    """Reads observations into rows. A discrete value takes one channel, not a one-hot vector."""

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space = space
        self._numbers = _as_boxes(space)
        self.channels = spaces.flatdim(self._numbers)
        if not 1 <= self.channels <= MAX_CHANNELS:
            raise InputError(
                f"An observation must hold 1 to {MAX_CHANNELS} numbers, not {self.channels}."
            )
        flat: Any = spaces.flatten_space(self._numbers)
        self.low, self.high = flat.low, flat.high
        self.discrete = np.isfinite(self.low)
        if (self.high - self.low)[self.discrete].max(initial=0) >= _MOST_VALUES:
            raise InputError(f"A discrete observation may have at most {_MOST_VALUES} values.")
        parts = space if isinstance(space, spaces.Tuple) else ()
        self._nested = space.shape is None and {part.shape for part in parts} != {()}

    def read(self, observation: Any) -> Array:
        """Return a row of the right size. The compiled step checks its values."""
        try:
            if self._nested:
                row: Any = spaces.flatten(self._numbers, observation)
            else:  # The same result, in a fraction of the time.
                row = np.array(observation, np.float64).ravel()
        except (LookupError, TypeError, ValueError, OverflowError):
            row = None
        if row is None or row.size != self.channels:
            raise InputError(f"The observation {brief(observation)} is not in {brief(self.space)}.")
        return row

    def explain(self, row: Array, channel: int) -> str:
        """Say what is wrong with a channel that the compiled step refused."""
        wanted = "a finite number"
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
        self._table = np.indices(sizes).reshape(len(sizes), -1).T + np.ravel(space.start)
        self._table = self._table.astype(space.dtype).reshape(self.count, *space.shape or ())
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else None

    def write(self, index: int) -> Any:
        return self._table[index].copy() if self._first is None else self._first + index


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
        fields["dtype"] = description["dtype"]
    return getattr(spaces, kind)(**fields)


_FIELDS = {
    "Box": ("low", "high"),
    "Discrete": ("n", "start"),
    "MultiBinary": ("n",),
    "MultiDiscrete": ("nvec", "start"),
}


def _as_boxes(space: Any) -> spaces.Space[Any]:
    """Return `space` with each part as a Box of float64. Only discrete parts keep their bounds."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _as_boxes(part)) for key, part in space.items()])
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_as_boxes, space))
    if isinstance(space, spaces.Box):
        low, high = -np.inf, np.inf
    elif isinstance(space, spaces.MultiBinary):
        low, high = 0, 1
    elif isinstance(space, (spaces.Discrete, spaces.MultiDiscrete)):
        sizes = space.n if isinstance(space, spaces.Discrete) else space.nvec
        low, high = space.start, space.start + (sizes - 1)  # type: ignore[assignment]
    else:
        raise InputError(
            "The agent takes Discrete, MultiDiscrete, MultiBinary, Box, Tuple and Dict "
            f"observations, not {type(space).__name__}."
        )
    bounds = (np.full(space.shape or (), bound, np.float64) for bound in (low, high))
    return spaces.Box(*bounds, dtype=np.float64)  # type: ignore[call-overload,misc,arg-type]
