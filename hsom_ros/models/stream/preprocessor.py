"""The first part of a stream model: a raw row becomes the vector that the other parts read.

    rescalings | flags | context ... | flags | summary ... | raw row ...

The flags tell the layer that reads the numbers after them what to do on this tick.
"""

from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, registers
from hsom_ros.common.inputs import as_row, refuse_infinity
from hsom_ros.core.flags import FROZEN, RESET, SKIP
from hsom_ros.core.scaler import LARGEST, bounded
from hsom_ros.models.stream.config import Spans
from hsom_ros.models.stream.parts import PREPROCESSOR, REFUSED, EnginePart
from hsom_ros.models.stream.summary import (
    FEATURES,
    Summary,
    new_summary,
    push_summary,
    write_summary,
)
from hsom_ros.models.stream.window import Window, new_window, push_window

RESCALINGS = 0
_SUMMARIES_A_SPAN = 10
_MOST_SCALED = 1e15


class PreprocessorState(NamedTuple):
    window: Window
    summary: Summary
    counters: Array
    memory: int


class Preprocessor(EnginePart):
    """Scales the channels and sums up their recent past. It is `StreamModel.front`."""

    def __init__(
        self, channels: tuple[str, ...], layer_inputs: int, spans: Spans, seed: int
    ) -> None:
        self._channels = channels
        self.state = PreprocessorState(
            window=new_window(len(channels), layer_inputs, spans.memory, seed),
            summary=new_summary(layer_inputs, spans.state_memory),
            counters=registers(ticks=0, since_seam=0, rescalings=0),
            memory=spans.memory,
        )
        self.context = slice(2, 2 + self.state.window.scratch_context.size)
        self.summary = slice(self.context.stop + 1, self.context.stop + 1 + FEATURES * layer_inputs)
        self.size = self.summary.stop + len(channels)

    @property
    def ticks(self) -> int:
        return int(self.state.counters[0]["ticks"])

    def step(self, row: Any, flags: int = 0) -> Array:
        """Take one raw row, with NaN for missing. Return the input of the layers and monitor."""
        row = as_row(row, len(self._channels))
        vector = np.empty(self.size)
        if self.engine.step_part(PREPROCESSOR, flags, 0, row, vector)[0] == REFUSED:
            refuse_infinity(row[None], self._channels)
        return vector


@kernel(inline=True)
def is_valid_vector(vector: Array, channels: int) -> bool:
    """Return whether a preprocessor could have made `vector`."""
    valid = True
    for entry in range(vector.size - channels):
        valid &= abs(vector[entry]) <= _MOST_SCALED
    for entry in range(vector.size - channels, vector.size):
        valid &= not abs(vector[entry]) > LARGEST
    return valid


@kernel(callee_only=True)
def preprocess(preprocessor: PreprocessorState, row: Array, flags: int, vector: Array) -> None:
    """Fill `vector` from `row`, which holds no infinity."""
    counters, context = preprocessor.counters[0], preprocessor.window.scratch_context
    learning, seam = not flags & FROZEN, flags & RESET != 0
    counters["ticks"] += 1
    counters["since_seam"] = 1 if seam else counters["since_seam"] + 1
    raw = vector[vector.size - row.size :]
    for channel in range(row.size):  # Bounded, so that no difference of two values overflows.
        raw[channel] = bounded(row[channel], LARGEST) if row[channel] == row[channel] else np.nan
    push_window(preprocessor.window, raw, raw[:0], learning, seam)
    push_summary(preprocessor.summary, raw, preprocessor.window, learning, seam)
    counters["rescalings"] += preprocessor.window.counters[0]["rescaled"]

    vector[RESCALINGS] = counters["rescalings"]
    vector[1] = 0 if counters["since_seam"] > preprocessor.memory else FROZEN
    for entry in range(context.size):
        vector[2 + entry] = context[entry]

    span, at = preprocessor.summary.span, 2 + context.size
    summary = vector[at + 1 : vector.size - row.size]
    if counters["since_seam"] > span and counters["ticks"] % (span // _SUMMARIES_A_SPAN) == 0:
        vector[at] = 0 if counters["since_seam"] > 2.5 * span else FROZEN
        write_summary(preprocessor.summary, summary)
    else:
        vector[at] = SKIP
        for entry in range(summary.size):
            summary[entry] = 0
