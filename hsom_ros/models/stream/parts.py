"""What the preprocessor, the layers and the monitor share on the Python side."""

from typing import Any, NoReturn, Protocol

import numpy as np

from hsom_ros.common.arrays import Array, registers
from hsom_ros.common.errors import InputError
from hsom_ros.storage.model_file import prefixed

# What the engine steps, unless it is a layer, which goes by its index.
WHOLE, PREPROCESSOR, MONITOR, DETECTOR = -1, -2, -3, -4
REFUSED = -2
Verdict = tuple[int, float, float, int]  # State, novelty, onset and status.


class PartStepper(Protocol):
    def step_part(
        self, part: int, flags: int, spike: int, inputs: Array, outputs: Array
    ) -> Verdict: ...


class EnginePart:
    """A part that can be stepped alone, once its model has bound it to the kernel."""

    engine: PartStepper


def named_arrays(state: Any) -> dict[str, Array]:
    """Return the arrays in a tree of NamedTuples by their paths, but for `scratch` ones."""
    found: dict[str, Array] = {}
    for name, value in state._asdict().items():
        if isinstance(value, tuple):
            found |= prefixed(name, named_arrays(value))
        elif isinstance(value, np.ndarray) and not name.startswith("scratch"):
            found[name] = value
    return found


def records(count: int, /, **initial: Any) -> Array:
    """Return `count` sets of named numbers: int64 for an int, float64 for a float."""
    return np.repeat(registers(**initial), count)


def refuse_foreign(what: str) -> NoReturn:
    raise InputError(f"{what} holds values that no part of this model sends.")


def refuse_infinity(rows: Array, channels: tuple[str, ...]) -> None:
    """Name the first infinite value in `rows`, if there is one."""
    for row, channel in np.argwhere(np.isinf(rows))[:1]:
        place = f" in row {row}" if len(rows) > 1 else ""
        raise InputError(
            f"Channel {channels[channel]!r} is {rows[row, channel]}{place}. "
            "Values must be finite, or NaN for missing."
        )
