"""Holds an alarm while a channel is outside its known range, or keeps swinging out of it.

A smooth channel is easy to predict at any level or size, so its errors forget a lasting fault.
Leaving the range starts no alarm, as drift would, but it holds one. A channel that oscillates
passes through its range in every cycle, so it is back only when it has stayed for a whole one.
"""

from typing import Any

from hsom_ros.core.arrays import Array
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.parts import records

_CYCLES_HELD = 1.25
_CYCLES_ON_PROBATION = 3
# Each tick outside holds the alarm for at most so many, so that a spike does not cost a cycle.
_HELD_PER_TICK = 16
# As shares of a cycle, and of the channel's movement.
_MOST_UNEVEN = 0.15
_MOST_UNPREDICTABLE = 0.1


def new_excursions(channels: int) -> Array:
    """A swing goes from one side of the usual level to the other. Spans are in ticks.

    `cycle` is 0 unless the channel oscillates. While `probation` lasts, its range does not grow,
    and leaving it brings the alarm back.
    """
    return records(
        channels,
        side=0.0,
        swings=0,
        swing=0,
        last_swing=0,
        last_cycle=0,
        longest_cycle=0.0,
        unevenness=0.0,
        cycle=0.0,
        probation=0.0,
        outside=0,
        inside=0,
        longest_inside=0.0,
    )


def clear_excursions(excursions: Array, suspects: Array, memory: int) -> None:
    """Forget the present excursions, and put the `suspects` alone on probation."""
    excursions[["outside", "inside", "longest_inside"]] = 0
    excursions["probation"] = suspects * _probation.py_func(excursions["cycle"], memory)


@kernel(inline=True)
def _probation(cycle: float, memory: int) -> float:
    return _CYCLES_ON_PROBATION * cycle + 2 * memory


@kernel(inline=True)
def learn_cycle(
    excursion: Any, offset: float, band: float, unpredictable: float, longest_swing: int
) -> None:
    """Take a healthy `offset` from the usual level. Within `band`, it is on neither side.

    Noise and wandering swing too. A rhythm's cycles are even, or little of it is `unpredictable`.
    """
    excursion["swing"] += 1
    if excursion["swing"] > longest_swing:  # It drifts or rests.
        excursion["swings"] = excursion["longest_cycle"] = excursion["cycle"] = 0
    if offset * excursion["side"] <= 0 and abs(offset) > band:
        cycle, last = excursion["swing"] + excursion["last_swing"], excursion["last_cycle"]
        if excursion["swings"] >= 2:
            excursion["longest_cycle"] = max(cycle, 0.9 * excursion["longest_cycle"])
        if excursion["swings"] >= 3:
            change = abs(cycle - last) / max(cycle, last) - excursion["unevenness"]
            excursion["unevenness"] += change / min(excursion["swings"] - 2, 16)
        even = excursion["swings"] >= 3 and excursion["unevenness"] < _MOST_UNEVEN
        rhythmic = even or unpredictable < _MOST_UNPREDICTABLE
        excursion["cycle"] = excursion["longest_cycle"] if rhythmic else 0.0
        excursion["last_cycle"] = cycle
        excursion["side"] = 1.0 if offset > 0 else -1.0
        excursion["last_swing"], excursion["swing"] = excursion["swing"], 0
        excursion["swings"] += 1


@kernel(inline=True)
def follow_excursion(excursion: Any, outside: bool, raised: bool, memory: int) -> bool:
    """Take one tick of a channel under suspicion. Return whether it counts as out of range."""
    cycle, probation = excursion["cycle"], _probation(excursion["cycle"], memory)
    excursion["probation"] = max(0.0, excursion["probation"] - 1)
    if cycle and (outside or raised):
        excursion["probation"] = probation
    if outside:
        # An uneven rhythm leaves its range in only some cycles.
        inside = min(excursion["inside"], probation)
        excursion["longest_inside"] = max(excursion["longest_inside"], inside)
        excursion["outside"] += 1
        excursion["inside"] = 0
        return True
    excursion["inside"] += excursion["outside"] > 0
    hold = _CYCLES_HELD * max(cycle, excursion["longest_inside"]) if cycle else 0.0
    held = excursion["inside"] < min(hold, _HELD_PER_TICK * excursion["outside"])
    if not held and not excursion["probation"]:
        excursion["outside"] = excursion["inside"] = excursion["longest_inside"] = 0
    return held
