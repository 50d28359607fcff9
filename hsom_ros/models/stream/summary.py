"""What the state layer reads: each channel's level, spread and speed over the last moments.

They are logarithms, against a reference that is fixed early on. So twice as vigorous is the same
distance at any scale, and a state means tomorrow what it means today.
"""

import math
from typing import Any, NamedTuple

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, records
from hsom_ros.core.scaler import SMALLEST, bounded, clipped_raw, is_garbage
from hsom_ros.models.stream.window import Window

FEATURES = 3
_REFERENCE_SPANS = 8
# Differences well below these shares of the reference count for little. Speed tells gaits apart,
# and spread tells rest from gentle movement.
_LEAST_SPREAD, _LEAST_SPEED = 0.1, 0.6


class Summary(NamedTuple):
    recent: Array
    reference: Array
    span: int


def new_summary(channels: int, span: int) -> Summary:
    return Summary(
        recent=records(channels, samples=0, latest=0.0, level=0.0, spread=0.0, speed=0.0),
        reference=records(channels, samples=0, level=0.0, spread=0.0, speed=0.0),
        span=span,
    )


@kernel(inline=True)
def _average(moments: Any, value: float, step: float, span: int, level_span: float) -> None:
    """Update moving averages of the level, the absolute deviation and the absolute step."""
    moments["samples"] += 1
    rate = 1 / min(moments["samples"], span)
    moments["level"] += (value - moments["level"]) / min(moments["samples"], level_span)
    moments["spread"] += rate * (abs(value - moments["level"]) + SMALLEST - moments["spread"])
    moments["speed"] += rate * (step + SMALLEST - moments["speed"])


@kernel(inline=True)
def _forget_garbage(moments: Any, unit: float, span: int) -> None:
    if moments["samples"] < span or is_garbage(moments["spread"], unit):
        moments["samples"] = moments["level"] = moments["spread"] = moments["speed"] = 0


@kernel(inline=True)
def push_summary(summary: Summary, row: Array, window: Window, learning: bool, seam: bool) -> None:
    """Take a raw row that `window` has just taken."""
    for channel in range(summary.recent.size):
        recent, reference = summary.recent[channel], summary.reference[channel]
        if seam:
            recent["samples"] = 0
        if row[channel] != row[channel]:
            continue
        scale = window.scales[channel]
        if window.scratch_restarted[channel]:
            _forget_garbage(recent, scale["unit"], summary.span)
            _forget_garbage(reference, scale["unit"], summary.span)
        value = clipped_raw(scale)
        step = abs(value - recent["latest"]) if recent["samples"] else 0.0
        recent["latest"] = value
        _average(recent, value, step, summary.span, 0.4 * summary.span)
        limit = _REFERENCE_SPANS * summary.span
        wanted = reference["samples"] < limit and (step > 0 or reference["samples"] > 0)
        if learning and wanted and value == row[channel]:
            _average(reference, value, step, limit, float(limit))


@kernel(inline=True)
def write_summary(summary: Summary, features: Array) -> None:
    """Fill `features`, three for each channel. A channel that has never moved is at rest."""
    weight = 1 / math.sqrt(summary.recent.size)
    for channel in range(summary.recent.size):
        recent, reference = summary.recent[channel], summary.reference[channel]
        level = spread = speed = 0.0
        if reference["samples"] > 1:
            level = recent["level"] - reference["level"]
            level = bounded(level / (0.6 * reference["spread"] + recent["spread"]), 1e6)
            spread = min(1e6, recent["spread"] / reference["spread"])
            speed = min(1e6, recent["speed"] / reference["speed"])
        features[FEATURES * channel] = 0.5 * weight * math.asinh(level)
        features[FEATURES * channel + 1] = 0.3 * weight * math.log(spread + _LEAST_SPREAD)
        features[FEATURES * channel + 2] = weight * math.log(speed + _LEAST_SPEED)
