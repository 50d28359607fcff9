"""What the preprocessor, the layers and the monitor share on the Python side."""

from collections.abc import Callable
from typing import NoReturn, Protocol

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError

# What the engine steps, unless it is a layer, which goes by its index.
WHOLE, PREPROCESSOR, MONITOR, DETECTOR = -1, -2, -3, -4
REFUSED = -2
Verdict = tuple[int, float, float, int]  # State, novelty, onset and status.
StepPart = Callable[[int, int, int, Array, Array], Verdict]  # See the engine's `_advance`.


class PartStepper(Protocol):
    @property
    def step_part(self) -> StepPart: ...


class EnginePart:
    """A part that can be stepped alone, once its model has bound it to the kernel."""

    engine: PartStepper


def refuse_foreign(what: str) -> NoReturn:
    raise InputError(f"{what} holds values that no part of this model sends.")
