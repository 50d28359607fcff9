"""Brings each channel near zero mean and unit deviation, whatever its units.

The centre and the unit move in rare jumps, not a little on each tick: all that is learned
downstream is exact only while they stand still. Raw values are never squared, so channels near
1e300 and 1e-300 scale as well as any.
"""

import math
from typing import Any

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.models.stream.parts import records

LARGEST = 1e304
SMALLEST = 1e-304
NO_VALUE = 2 * LARGEST  # For a channel that has had none. It keeps a saved model finite.
_YOUTH = 256
# A unit starts as the first step. If the next few are far smaller, that step was a glitch.
_INFANCY = 24
_GLITCH, _COLLAPSE = 3e-3, 1e-7
# No sensor has a range that is so large, and also so many times its usual movement.
_WILD = 1e12
FAR = 1000
_REACH = 10
_LONGEST_MEMORY = 65_536


def new_scales(channels: int) -> Array:
    """`mean`, `variance`, `stir` and `latest` are in scaled units."""
    return records(
        channels,
        seen=0,
        moves=0,
        centre=0.0,
        unit=1.0,
        mean=0.0,
        variance=0.0,
        stir=0.0,
        latest=0.0,
        latest_raw=0.0,
    )


@kernel(inline=True)
def bounded(value: float, limit: float) -> float:
    return min(limit, max(-limit, value))


@kernel(inline=True)
def is_wild(extent: float, unit: float) -> bool:
    """Say whether a range can only have come from garbage, given the channel's present unit."""
    return extent / _WILD > max(1.0, unit)


@kernel(inline=True)
def tamed(scale: Any) -> float:
    """Return the latest raw value or, if it lay far out of reach, as much of it as counted."""
    counted = scale["centre"] + scale["latest"] * scale["unit"]
    beyond = scale["moves"] > 0 and abs(scale["latest_raw"] - counted) / FAR > scale["unit"]
    return counted if beyond else scale["latest_raw"]


@kernel(inline=True)
def _start(scale: Any, value: float, unit: float) -> None:
    scale["centre"], scale["unit"] = value, max(unit, SMALLEST)
    scale["mean"] = scale["latest"] = 0.0
    scale["variance"] = scale["stir"] = 1.0


@kernel(inline=True)
def _learn(scale: Any) -> None:
    scale["moves"] += 1
    moves = scale["moves"]
    rate = 1 / min(moves, _LONGEST_MEMORY)
    gap = scale["latest"] - scale["mean"]
    scale["mean"] += rate * gap
    scale["variance"] += rate * (gap * gap - scale["variance"])
    variance = scale["variance"]
    young = 4 <= moves <= _YOUTH and moves & (moves - 1) == 0
    resize = young or variance > 6 or variance < 1 / 9
    if resize or abs(scale["mean"]) > 3:
        deviation = math.sqrt(max(variance, 1e-4))
        scale["centre"] += scale["mean"] * scale["unit"]
        scale["unit"] = min(LARGEST, max(SMALLEST, scale["unit"] * deviation))
        scale["latest"] = (scale["latest"] - scale["mean"]) / deviation
        scale["mean"], scale["variance"] = 0.0, 1.0


@kernel(inline=True)
def push_scale(scale: Any, value: float, learning: bool) -> bool:
    """Set `latest` to the scaled `value`. A repeat teaches nothing, so rest shrinks no unit.

    Return whether the scale has started again, as wild values had left its unit far too large.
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
        infant = scale["moves"] < _INFANCY
        scale["stir"] += (step / scale["unit"] - scale["stir"]) / (2 if infant else 64)
        scale["stir"] = min(scale["stir"], 1e3)
        least = _GLITCH if infant else _COLLAPSE
        restarted = scale["moves"] > 0 and scale["stir"] < least
        if scale["moves"] == 0 or restarted:
            _start(scale, scale["latest_raw"], step)
            scale["moves"] = 1
    # A lone wild value counts for little, while a lasting change gets through in a few ticks.
    reach = min(1e6, _REACH + 2 * abs(scale["latest"]))
    if moved and is_wild(abs(value - scale["centre"]), scale["unit"]):
        # Garbage gets all the way through or teaches nothing. Half way, it could not be told later.
        moved = is_wild(abs(scale["latest_raw"] - scale["centre"]), scale["unit"])
        if moved:
            _start(scale, value, step)
            scale["moves"] = _INFANCY
    scale["latest"] = bounded((value - scale["centre"]) / scale["unit"], reach)
    scale["latest_raw"] = value
    if moved:
        _learn(scale)
    return restarted
