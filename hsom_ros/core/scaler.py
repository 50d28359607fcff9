"""Brings each channel near zero mean and unit deviation, whatever its units.

The centre and the unit move in rare jumps, not a little on each tick: all that is learned
downstream is exact only while they stand still. Raw values are never squared, so channels near
1e300 and 1e-300 scale as well as any.
"""

import math
from typing import Any

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, records

LARGEST, SMALLEST = 1e304, 1e-304  # Bounds on raw sizes, so that sums of a few stay finite.

# A move is a sample that differs from the one before.
_LONGEST_MEMORY = 65_536  # Moves in the running mean and variance.
_EARLY_MOVES = 256  # Up to here, the scale is refitted each time that the moves have doubled.
_MOST_MEAN = 3  # Units. Later it is refitted only for a mean or a variance outside these bounds.
_LEAST_VARIANCE, _MOST_VARIANCE = 1 / 9, 6
_FIRST_MOVES = 24  # A unit starts as the first step, which so many moves may show to be a glitch.
_GLITCH = 3e-3  # Units. A smaller mean step in those first moves restarts the scale.
_COLLAPSE = 1e-7  # Units. So does a smaller one at any later time.
_STEP_MEMORY = 64  # Moves in the moving average of the step.
_CLIP = 10  # Units, beyond twice the last value: the most that one sample counts for.
_FAR = 1000  # Units that clipping must remove for the raw value to be replaced too.
_GARBAGE_RATIO = 1e12  # No sensor's range is so large, and also so many times its unit.


def new_scales(channels: int) -> Array:
    """`mean`, `variance`, `mean_step` and `latest` are in scaled units."""
    return records(
        channels,
        seen=0,
        moves=0,
        centre=0.0,
        unit=1.0,
        mean=0.0,
        variance=0.0,
        mean_step=0.0,
        latest=0.0,
        latest_raw=0.0,
    )


@kernel(inline=True)
def bounded(value: float, limit: float) -> float:
    return min(limit, max(-limit, value))


@kernel(inline=True)
def is_garbage(extent: float, unit: float) -> bool:
    """Return whether a range can only have come from garbage, given the channel's unit."""
    return extent / _GARBAGE_RATIO > max(1.0, unit)


@kernel(inline=True)
def clipped_raw(scale: Any) -> float:
    """Return the latest raw value, clipped if it was a far outlier."""
    clipped = scale["centre"] + scale["latest"] * scale["unit"]
    beyond = scale["moves"] > 0 and abs(scale["latest_raw"] - clipped) / _FAR > scale["unit"]
    return clipped if beyond else scale["latest_raw"]


@kernel(inline=True)
def _start(scale: Any, value: float, unit: float) -> None:
    scale["centre"], scale["unit"] = value, max(unit, SMALLEST)
    scale["mean"] = scale["latest"] = 0.0
    scale["variance"] = scale["mean_step"] = 1.0


@kernel(inline=True)
def _learn(scale: Any) -> None:
    """Update the running mean and variance. Move the centre and unit if they no longer fit."""
    scale["moves"] += 1
    moves = scale["moves"]
    rate = 1 / min(moves, _LONGEST_MEMORY)
    gap = scale["latest"] - scale["mean"]
    scale["mean"] += rate * gap
    scale["variance"] += rate * (gap * gap - scale["variance"])
    variance = scale["variance"]
    early = 4 <= moves <= _EARLY_MOVES and moves & (moves - 1) == 0
    resize = early or variance > _MOST_VARIANCE or variance < _LEAST_VARIANCE
    if resize or abs(scale["mean"]) > _MOST_MEAN:
        deviation = math.sqrt(max(variance, 1e-4))
        scale["centre"] += scale["mean"] * scale["unit"]
        scale["unit"] = min(LARGEST, max(SMALLEST, scale["unit"] * deviation))
        scale["latest"] = (scale["latest"] - scale["mean"]) / deviation
        scale["mean"], scale["variance"] = 0.0, 1.0


@kernel(inline=True)
def push_scale(scale: Any, value: float, learning: bool) -> bool:
    """Set `latest` to the scaled `value`. A repeat is not learned, so rest shrinks no unit.

    Return whether the scale has restarted, as outliers had left its unit far too large.
    """
    step = abs(value - scale["latest_raw"])
    moved, restarted = learning and step > 0 and scale["seen"] > 0, False
    if scale["seen"] == 0:
        if not learning:
            scale["latest_raw"] = value
            return False
        scale["seen"] = 1
        _start(scale, value, max(1.0, abs(value)))
    elif moved:
        starting = scale["moves"] < _FIRST_MOVES
        span = 2 if starting else _STEP_MEMORY
        scale["mean_step"] += (step / scale["unit"] - scale["mean_step"]) / span
        scale["mean_step"] = min(scale["mean_step"], 1e3)
        least = _GLITCH if starting else _COLLAPSE
        restarted = scale["moves"] > 0 and scale["mean_step"] < least
        if scale["moves"] == 0 or restarted:
            _start(scale, scale["latest_raw"], step)
            scale["moves"] = 1
    # A lone outlier counts for little, while a lasting change gets through in a few ticks.
    limit = min(1e6, _CLIP + 2 * abs(scale["latest"]))
    if moved and is_garbage(abs(value - scale["centre"]), scale["unit"]):
        # Garbage sets the scale in full or not at all. Half learned, it could not be told later.
        moved = is_garbage(abs(scale["latest_raw"] - scale["centre"]), scale["unit"])
        if moved:
            _start(scale, value, step)
            scale["moves"] = _FIRST_MOVES
    scale["latest"] = bounded((value - scale["centre"]) / scale["unit"], limit)
    scale["latest_raw"] = value
    if moved:
        _learn(scale)
    return restarted
