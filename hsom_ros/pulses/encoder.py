"""First-order delta-sigma modulation."""

import math
from typing import Any

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.common.inputs import as_row, as_rows
from hsom_ros.pulses.ranges import checked_range


class PulseEncoder:
    """Turns each channel into pulses whose density is its place between `lower` and `upper`.

    Over any span of ticks, the count of pulses is within one of the sum of those places. A value
    beyond a limit counts as that limit.

    >>> PulseEncoder(0, 1).run([0.25] * 8).ravel().tolist()
    [0, 1, 0, 0, 0, 1, 0, 0]
    """

    def __init__(self, lower: Any, upper: Any) -> None:
        self.lower, self.upper = checked_range(lower, upper)
        self._surplus = np.zeros(self.lower.size)

    def reset(self) -> None:
        """Forget the rounding error that is carried from tick to tick."""
        self._surplus.fill(0)

    def step(self, values: Any) -> Array:
        """Return a 0 or a 1 for each channel."""
        return self._encode(as_row(values, self.lower.size)[None])[0]

    def run(self, values: Any) -> Array:
        """Return what `step` gives for each row of (ticks, channels)."""
        return self._encode(as_rows(values, self.lower.size))

    def _encode(self, rows: Array) -> Array:
        pulses = np.empty(rows.shape, np.int8)
        if not _modulate(self.lower, self.upper, self._surplus, rows, pulses):
            tick, channel = np.argwhere(~np.isfinite(rows))[0]
            raise InputError(f"Channel {channel} is {rows[tick, channel]}, but must be finite.")
        return pulses


@kernel
def _modulate(lower: Array, upper: Array, surplus: Array, rows: Array, pulses: Array) -> bool:
    """Fill `pulses`. If any value is not finite, change nothing and return False."""
    for value in rows.flat:
        if not math.isfinite(value):
            return False
    for tick in range(rows.shape[0]):
        for c in range(lower.size):
            level = (2 * rows[tick, c] - (upper[c] + lower[c])) / (upper[c] - lower[c])
            level = min(max(level, -1.0), 1.0)
            pulses[tick, c] = level >= surplus[c]
            surplus[c] += 2 * pulses[tick, c] - 1 - level
    return True
