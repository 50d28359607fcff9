"""What is measured of one channel's residuals.

Four signals are averaged: the residual's offset, its gain, its size, and the vibration's residual.
Each is kept twice. Against today's own level, it shows a change within a run at once. As it is, it
shows a fault that was there from the start, but its limit must allow for how days differ.
The rhythm is how far the channel's slope is from that of the nearest node, and needs no other.
"""

import math
from typing import Any

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, records
from hsom_ros.core.scaler import bounded
from hsom_ros.models.stream.detector import constants as tuned
from hsom_ros.models.stream.detector.features import deviation, is_saturated, relative_roughness

# Saved alarms hold an index into this.
CAUSES = (
    *("jolt", "strain", "rhythm", "calm", "shift", "stuck", "missing", "sequence"),
    *("vibration", "gain"),
)
JOLT, STRAIN, OUT_OF_STEP, CALM, SHIFT, STUCK, MISSING, SEQUENCE, VIBRATION, GAIN = range(
    len(CAUSES)
)
# The statistics: two of one frame, two short averages, and the four signals twice, from CHANGES
# against today's levels and from DAYS as they are.
SPIKE, JUMP, RHYTHM, BURST, CHANGES, DAYS, STATISTICS = 0, 1, 2, 3, 4, 8, 12
CAUSE_OF = (JOLT, JOLT, OUT_OF_STEP, STRAIN, *(SHIFT, GAIN, STRAIN, VIBRATION) * 2)
# What noise alone would give each. Sizes and changes of vibration vary most by chance.
FLOORS = tuple(
    [tuned.BRIEF_FLOOR * share for share in (0.65, 1.1)]
    + [tuned.LASTING_FLOOR * share for share in (1, 3, *(1, 1, 1, 3), *(1, 1, 1.2, 2))]
)
_USUAL_SIZE = 0.7  # Of a standard normal residual, once it is compressed.


def new_residuals(channels: int) -> Array:
    """Today's levels of the four signals, the weights behind them, and short moving averages."""
    return records(
        channels,
        **dict.fromkeys(["offset", "gain", "size", "vibration"], 0.0),
        **dict.fromkeys(["weight", "offset_weight", "gain_weight"], 0.0),
        error=0.0,  # Of the level's residual, and of its expected deviation.
        spread=0.0,
        roughness=0.0,
        mean_square=0.0,  # Of the residuals' changes from today's levels. It assigns blame.
        surprise=0.0,  # Their negative log-likelihood, up to scale, if they have Cauchy tails.
        energy=0.0,  # This frame's compressed residuals, squared.
        recent_energy=0.0,  # See detect_recovery.
        alarm_energy=0.0,
    )


@kernel(inline=True)
def _compress(residual: float) -> float:
    """Let a large residual count as its square root, so that one frame cannot fill an average."""
    return residual / math.sqrt(math.sqrt(1 + residual**2 / 4))


@kernel(inline=True)
def _minmod(change: float, score: float) -> float:
    """Return the smaller of two values of one sign, or else 0: the minmod limiter.

    So a change from today's level counts only as far as it also leaves the level of all days.
    """
    return 0.0 if change * score <= 0 else change if abs(change) < abs(score) else score


@kernel(inline=True)
def measure(
    statistics: Array,
    today: Any,
    filters: Any,
    found: Any,
    slope_offset: float,
    weight: float,
    novelty: float,
    alarm: bool,
) -> None:
    """Update a channel's statistics, mostly exponential moving averages, with one frame.

    `found` is the level's error, expectation and deviation, and then the vibration's. Today's
    levels stand still in an `alarm` or at a high `novelty`, so that they follow no fault.
    """
    error, expected, spread, vibration_error, vibration, vibration_spread = found
    rhythm = statistics[RHYTHM]
    rhythm["value"] += (min(1.0, abs(slope_offset)) - rhythm["value"]) / tuned.SHORT
    roughness = relative_roughness(filters)
    if today["roughness"] == 0:
        today["error"], today["roughness"] = error, roughness
    usual = math.exp(2 * (vibration + today["vibration"] * vibration_spread))
    least_peak = deviation(filters) / tuned.SPIKES_A_DEVIATION
    usual_peak = filters["floor"] * (1 + max(usual, today["roughness"])) + least_peak
    statistics[SPIKE]["value"] = filters["peak"] / usual_peak
    # The recent error may have come from nodes that are far less sure than this one.
    statistics[JUMP]["value"] = (error - today["error"]) / max(spread, today["spread"])
    today["spread"] += (spread - today["spread"]) / tuned.JUMP_FRAMES
    today["error"] += (error - today["error"]) / tuned.JUMP_FRAMES
    if novelty < 1 and not (alarm and today["mean_square"] > tuned.MISMATCH):
        today["roughness"] += (roughness - today["roughness"]) / (tuned.SHORT / 2)

    # The gain is the slope of the residual against the expected value, here squashed to `load`.
    load = (expected - filters["mean"]) / deviation(filters)
    load /= math.sqrt(1 + load**2)
    score, shaking = error / spread, vibration_error / vibration_spread
    # Far beyond what any day could explain, a fault that was there from the start shows at once.
    reach = (2 + statistics[DAYS]["limit"]) ** 2
    change = score - bounded((today["offset"] + today["gain"] * load) / spread, reach)
    shaking_change = shaking - today["vibration"]
    trust = today["weight"] / (today["weight"] + tuned.SHORT)
    offset, shake = _compress(_minmod(change, score)), _compress(_minmod(shaking_change, shaking))
    size = abs(offset) - today["size"]
    statistics[BURST]["value"] += (trust * size - statistics[BURST]["value"]) / tuned.SHORT
    today["mean_square"] += (
        (trust * change) ** 2 + (trust * shaking_change) ** 2 - today["mean_square"]
    ) / tuned.SHORT
    gain = tuned.SURPRISE_GAIN
    surprise = math.log((1 + (gain * score) ** 2) * (1 + (gain * shaking) ** 2))
    today["surprise"] += tuned.SURPRISE_RATE * (surprise - today["surprise"])
    today["energy"] = _compress(score) ** 2 + _compress(shaking) ** 2
    if filters["clipped"] and not is_saturated(filters):  # Keep a glitch out of long averages.
        return

    changes = offset, offset * load, size, shake
    days = _compress(score), _compress(score) * load, abs(offset) - _USUAL_SIZE, _compress(shaking)
    for signal in range(len(changes)):
        recent, day = statistics[CHANGES + signal], statistics[DAYS + signal]
        recent["value"] += weight / tuned.LONG * (trust * changes[signal] - recent["value"])
        day["value"] += weight / (2 * tuned.LONG) * (days[signal] - day["value"])
    if novelty < tuned.RELEASE and not alarm:  # Weighted least squares, one coefficient at a time.
        keep, precision = 1 - weight / tuned.DAY, weight / spread**2
        step = precision * spread * (trust * _compress(change) + (1 - trust) * change)
        today["weight"] = keep * today["weight"] + weight
        today["offset_weight"] = keep * today["offset_weight"] + precision
        today["gain_weight"] = keep * today["gain_weight"] + precision * load**2
        today["offset"] += step / today["offset_weight"]
        today["gain"] += step * load / (today["gain_weight"] + tuned.SHORT / spread**2)
        today["size"] += weight * size / today["weight"]
        today["vibration"] += weight * _compress(shaking_change) / today["weight"]


@kernel(inline=True)
def magnitude_of(statistic: Any, kind: int) -> float:
    """Return how far a statistic is from 0. To be smaller or calmer than usual counts for less."""
    value = statistic["value"]
    if value < 0 and CAUSE_OF[kind] in (STRAIN, VIBRATION):
        return -value / 2 * (CAUSE_OF[kind] == VIBRATION)
    return abs(value)
