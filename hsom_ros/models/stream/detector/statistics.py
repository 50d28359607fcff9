"""What is measured of one channel's residuals, and how far each measure is from its limit.

Four signals are averaged: the residual's offset, its gain, its size, and the vibration's residual.
Each is judged against today's own level, which shows a change at once, and also as it is, against
limits that allow for how days differ.
"""

import math
from typing import Any

from hsom_ros.core.arrays import Array
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.detector.constants import (
    BF,
    BRIEF_FLOOR,
    DAY,
    DAYF,
    JF,
    LASTING_FLOOR,
    LONG,
    RELEASE,
    SHORT,
)
from hsom_ros.models.stream.detector.features import deviation, roughness_of
from hsom_ros.models.stream.parts import records

CAUSES = (
    *("jolt", "strain", "rhythm", "calm", "shift", "stuck", "missing", "sequence"),
    *("vibration", "gain"),
)
JOLT, STRAIN, _, CALM, SHIFT, STUCK, MISSING, SEQUENCE, VIBRATION, GAIN = range(len(CAUSES))
# The statistics: two of one frame, the short average of the size, and the four signals twice.
SPIKE, JUMP, BURST, CHANGES, DAYS, STATISTICS = 0, 1, 2, 3, 7, 11
CAUSE_OF = (JOLT, JOLT, STRAIN, *(SHIFT, GAIN, STRAIN, VIBRATION) * 2)
_USUAL_SIZE = 0.7  # Of a standard normal residual, once it is compressed.


def new_residuals(channels: int) -> Array:
    """Today's levels of the four signals, the weights behind them, and short averages."""
    levels = ["offset", "gain", "size", "vibration", "weight", "offset_weight", "gain_weight"]
    averages = ["error", "roughness", "suspicion", "surprise"]
    return records(channels, **dict.fromkeys(levels + averages, 0.0))


@kernel(inline=True)
def floor_of(index: int) -> float:
    """Return the record that noise alone would give a statistic."""
    if index == BURST:
        return BF
    return (
        BRIEF_FLOOR
        if index == SPIKE
        else JF
        if index == JUMP
        else LASTING_FLOOR
        if index < DAYS
        else DAYF
    )


@kernel(inline=True)
def _compress(residual: float) -> float:
    """Let a large residual count as its square root, so that one frame cannot fill an average."""
    return residual / math.sqrt(math.sqrt(1 + residual**2 / 4))


@kernel(inline=True)
def measure(
    statistics: Array, today: Any, filters: Any, found: Any, weight: float, novelty: float
) -> None:
    """Take one frame. `found` is the level's and the vibration's error, expectation and variance.

    A frame has less `weight` the longer the robot has stayed as it is. Today's levels stand still
    while the channel's `novelty` is high, so that they cannot follow a fault.
    """
    error, expected, variance, vibration_error, vibration, vibration_variance = found
    scale = 1 / math.sqrt(variance)
    load = (expected - filters["mean"]) / deviation(filters)
    load /= math.sqrt(1 + load**2)
    shaking = vibration_error / math.sqrt(vibration_variance)
    change = (error - today["offset"] - today["gain"] * load) * scale
    roughness = roughness_of(filters)
    if today["roughness"] == 0:
        today["error"], today["roughness"] = error, roughness
    usual = math.exp(2 * (vibration + today["vibration"] * math.sqrt(vibration_variance)))
    statistics[SPIKE]["value"] = filters["peak"] / max(usual, today["roughness"])
    statistics[JUMP]["value"] = (error - today["error"]) * scale
    today["error"] += (error - today["error"]) / 3
    today["surprise"] = math.log((1 + (error * scale) ** 2) * (1 + shaking**2))
    today["roughness"] += (roughness - today["roughness"]) / (SHORT / 2)

    trust, offset, whole = (
        today["weight"] / (today["weight"] + SHORT),
        _compress(change),
        _compress(error * scale),
    )
    size, shake = abs(offset) - today["size"], _compress(shaking - today["vibration"])
    today["suspicion"] += (
        (change * trust) ** 2 + (shake * trust) ** 2 - today["suspicion"]
    ) / SHORT
    statistics[BURST]["value"] += (trust * size - statistics[BURST]["value"]) / SHORT
    changes = offset, offset * load, size, shake
    days = whole, whole * load, abs(whole) - _USUAL_SIZE, _compress(shaking)
    for signal in range(4):
        recent, day = statistics[CHANGES + signal], statistics[DAYS + signal]
        recent["value"] += weight / LONG * (trust * changes[signal] - recent["value"])
        day["value"] += weight / (2 * LONG) * (days[signal] - day["value"])
    if novelty < RELEASE:
        keep, step = 1 - weight / DAY, weight * scale * (offset * trust + change * (1 - trust))
        today["weight"] = keep * today["weight"] + weight
        today["offset_weight"] = keep * today["offset_weight"] + weight / variance
        today["gain_weight"] = keep * today["gain_weight"] + weight * load**2 / variance
        today["offset"] += step / today["offset_weight"]
        today["gain"] += step * load / (today["gain_weight"] + SHORT / variance)
        today["size"] += weight * size / today["weight"]
        today["vibration"] += weight * shake / today["weight"]


@kernel(inline=True)
def height_of(statistic: Any, index: int) -> float:
    """Return how far a statistic is from 0. Residuals that are smaller than usual are no fault."""
    return max(0.0, statistic["value"]) if CAUSE_OF[index] == STRAIN else abs(statistic["value"])


@kernel(inline=True)
def run_novelty(run: int, longest: int, memory: int) -> float:
    """Judge a run of repeats or gaps. The longer the longest healthy one, the more may be added."""
    return max(0, run - longest) / (memory / 4 + longest * (2 + longest / memory))
