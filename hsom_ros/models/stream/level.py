"""Where a channel usually lies, how finely it is measured, and how far it has shifted."""

import math
from typing import Any

from hsom_ros.core.arrays import Array
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.parts import records
from hsom_ros.models.stream.scaling import NO_VALUE, SMALLEST, bounded

_TICKS_TOLERATED = 1.5
_SPREAD_TOLERATED = 0.02
# Of its value, or of 1 if that is larger: above an encoder's tick, and below a real movement.
_TOLERATED_AT_REST = 0.05
# In mean absolute deviations, so about two standard ones.
_LEAST_LEEWAY = 2.5


def new_levels(channels: int) -> Array:
    """`recent` is a short average. The rest is learned: `wander` is its distance from `usual`."""
    return records(
        channels,
        recent=0.0,
        usual=0.0,
        spread=0.0,
        wander=0.0,
        side=0.0,
        returns=0.0,
        leeway=0.0,
        resolution=0.0,
        lowest=NO_VALUE,
        highest=-NO_VALUE,
        noted_lowest=NO_VALUE,
        noted_highest=-NO_VALUE,
        proven_lowest=NO_VALUE,
        proven_highest=-NO_VALUE,
    )


@kernel(inline=True)
def restart_level(level: Any, value: float) -> None:
    """Forget all but how finely the channel is measured."""
    level["recent"] = level["usual"] = value
    level["lowest"] = level["noted_lowest"] = level["proven_lowest"] = value
    level["highest"] = level["noted_highest"] = level["proven_highest"] = value
    level["spread"] = level["wander"] = level["returns"] = level["leeway"] = 0


@kernel(inline=True)
def tolerance_of(levels: Array, index: int, value: float) -> float:
    """Return the change that is too small to matter: an encoder's tick, or a trace of the range."""
    level = levels[index]
    if level["resolution"]:
        ticks = _TICKS_TOLERATED * level["resolution"]
        return max(ticks, _SPREAD_TOLERATED * level["spread"], SMALLEST)
    # It has never moved, so its tick is unknown. A step that is another channel's tick is one.
    step = abs(value - level["lowest"])
    for other in range(levels.size if step > 0 else 0):
        if abs(step - levels[other]["resolution"]) < 1e-3 * step:
            return _TICKS_TOLERATED * step
    return _TOLERATED_AT_REST * max(1.0, abs(level["usual"]))


@kernel(inline=True)
def reach_of(level: Any, tolerance: float) -> float:
    """Return the most that one sample may count for, so that a wild one is soon forgotten."""
    return 8 * (abs(level["highest"] - level["lowest"]) + tolerance)


@kernel(inline=True)
def push_level(level: Any, value: float, tolerance: float, rate: float, warm: bool) -> float:
    """Move `recent` toward `value`. Return the novelty of its shift from `usual`."""
    leeway = max(level["leeway"], tolerance)
    # The tight bound means that only a shift that lasts can carry the level past its leeway.
    bound = 2 * leeway if warm else reach_of(level, tolerance)
    value = level["usual"] + bounded(value - level["usual"], bound)
    level["recent"] += rate * (value - level["recent"])
    usual = min(2 * level["wander"], leeway / 2)
    return max(0.0, abs(level["recent"] - level["usual"]) - usual) / (leeway - usual)


@kernel(inline=True)
def displacement_of(level: Any, value: float, tolerance: float) -> float:
    """Return how far `value` is outside the known range. 1 is a fifth of that range."""
    beyond = max(value - level["highest"], level["lowest"] - value)
    return min(1e6, beyond / ((level["highest"] - level["lowest"]) / 5 + 2 * tolerance))


@kernel(inline=True)
def learn_level(
    level: Any, value: float, step: float, tolerance: float, age: int, span: int
) -> None:
    """Learn from a healthy sample, and forget over `span` of them."""
    if step > 0 and not 0 < level["resolution"] < step:
        if level["resolution"] == 0:
            tolerance = step
        level["resolution"] = step
    if age == 0:
        level["recent"] = level["usual"] = value
        level["returns"] = 0
    value = level["usual"] + bounded(value - level["usual"], reach_of(level, tolerance))
    level["lowest"], level["highest"] = min(level["lowest"], value), max(level["highest"], value)
    rate = 1 / min(age + 1, span)
    level["usual"] += rate * (value - level["usual"])
    offset = level["recent"] - level["usual"]
    level["spread"] += rate * (abs(value - level["usual"]) + SMALLEST - level["spread"])
    level["wander"] += rate * (abs(offset) + SMALLEST - level["wander"])
    if age >= span:
        level["returns"] = max(0.5, level["returns"] * (1 - rate))
    if offset * level["side"] <= 0 and abs(offset) > level["wander"] / 8:
        level["side"] = 1.0 if offset > 0 else -1.0
        level["returns"] += 1


@kernel(inline=True)
def note_range(level: Any) -> None:
    """End a healthy block. A range is proven once a whole one has followed it."""
    level["proven_lowest"], level["proven_highest"] = level["noted_lowest"], level["noted_highest"]
    level["noted_lowest"], level["noted_highest"] = level["lowest"], level["highest"]


@kernel(inline=True)
def restore_range(level: Any) -> None:
    """Take back what a fault added to the range before it was noticed."""
    level["lowest"] = level["noted_lowest"] = level["proven_lowest"]
    level["highest"] = level["noted_highest"] = level["proven_highest"]


@kernel(inline=True)
def set_leeway(level: Any, rarity: float) -> None:
    """Set how far the level may shift, for a chance of exp(-rarity).

    Each return to the usual level is about one independent sample of it, or less in a smooth
    channel. With few of them, Student's t leaves a drifting channel free to drift.
    """
    roughness = 1 - level["wander"] / (level["spread"] + SMALLEST)
    freedom = max(0.5, 1.5 * level["returns"] * roughness)
    quantile = math.sqrt(freedom * math.expm1(min(30.0, 2 * rarity / freedom)))
    level["leeway"] = min(1e307, max(quantile * level["wander"], _LEAST_LEEWAY * level["spread"]))
