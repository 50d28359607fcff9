"""Turns samples into frames: for each channel, its level, vibration, slope and sign.

Samples are scaled by a centre and a unit that move in rare jumps. Raw values are never squared, so
channels near 1e300 and 1e-300 work as well as any.
"""

import math
from typing import Any

from hsom_ros.core.arrays import Array
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.detector.constants import (
    CLIP,
    FINEST,
    SETTLE,
    SHORT,
    SIGN_WIDTH,
    VF,
)
from hsom_ros.models.stream.parts import records
from hsom_ros.models.stream.scaling import SMALLEST, bounded

FEATURES = 4
LEVEL, VIBRATION, SLOPE, SIGN = range(FEATURES)
ROUNDING = 1e-6  # Of a value's size: a float32's last digits.


def new_filters(channels: int) -> Array:
    """`centre`, `unit`, `resolution`, `raw` and `step` are in the channel's own units.

    The unit is 0 until the channel has changed. `ticks` counts from a seam, and `samples` for life.
    """
    raw = dict.fromkeys(["centre", "unit", "resolution", "raw", "step"], 0.0)
    stages = ["latest", "before", "first", "level", "slope", "first_sign", "sign", "trend"]
    moments = ["roughness", "peak", "usual_roughness", "mean", "variance", "drift_trend", "drift"]
    counts = dict.fromkeys(
        ["ticks", "samples", "frames", "gap", "repeats", "clipped", "lost", "scaled"], 0
    )
    return records(channels, **raw, **dict.fromkeys(stages + moments, 0.0), **counts)


@kernel(inline=True)
def push_sample(filters: Any, value: float, frame_ticks: int, learning: bool) -> None:
    """Take one raw sample. A short gap holds the last one."""
    if value != value:
        filters["gap"] += filters["samples"] > 0
        value = filters["raw"]
        if filters["gap"] > frame_ticks or filters["ticks"] == 0:
            filters["ticks"] = 0
            return
    else:
        step = abs(value - filters["raw"])
        filters["samples"] += 1
        filters["gap"], filters["repeats"] = 0, 0 if step else filters["repeats"] + 1
        if filters["samples"] <= 2:  # A driver's first sample may be a placeholder.
            filters["centre"], filters["ticks"] = value, 0
        elif step:
            filters["step"] = step
            if filters["unit"] == 0:
                filters["resolution"] = max(step, ROUNDING * abs(value), SMALLEST)
                filters["unit"] = 2 * filters["resolution"]
            elif learning and step < filters["resolution"]:
                filters["resolution"] = max(step, ROUNDING * abs(value), SMALLEST)
        filters["raw"] = value
    unit = max(filters["unit"], SMALLEST)
    scaled = bounded((value - filters["centre"]) / unit, CLIP)
    sign = value / (SIGN_WIDTH * unit + abs(value)) if filters["unit"] else 0.0
    if abs(scaled) == CLIP:
        filters["clipped"] = 2 * SETTLE * frame_ticks
    filters["clipped"] -= filters["clipped"] > 0
    filters["ticks"] += 1
    if filters["ticks"] == 1:
        filters["latest"] = filters["first"] = filters["level"] = filters["trend"] = scaled
        filters["first_sign"] = filters["sign"] = sign
    bend = abs(scaled - 2 * filters["latest"] + filters["before"]) * (filters["ticks"] > 2)
    filters["before"], filters["latest"] = filters["latest"], scaled
    span = min(max(1, filters["ticks"] - 2), 3 * frame_ticks)
    filters["roughness"] += (bend - filters["roughness"]) / span
    filters["peak"] = max(filters["peak"], bend)
    rate = min(1.0, 1 / (0.7 * frame_ticks))
    filters["first"] += rate * (scaled - filters["first"])
    filters["slope"] = rate * (filters["first"] - filters["level"])
    filters["level"] += filters["slope"]
    filters["first_sign"] += rate * (sign - filters["first_sign"])
    filters["sign"] += rate * (filters["first_sign"] - filters["sign"])


@kernel(inline=True)
def quantum(filters: Any) -> float:
    """Return the least change that the channel can show, in its units of scale."""
    return FINEST + filters["resolution"] / max(filters["unit"], SMALLEST)


@kernel(inline=True)
def roughness_of(filters: Any) -> float:
    """Return the mean second difference, with a floor below which differences do not matter."""
    return filters["roughness"] + quantum(filters) + filters["usual_roughness"] * VF


@kernel(inline=True)
def write_features(filters: Any, frame_ticks: int, features: Array) -> bool:
    """Fill the channel's features, NaN until they have settled. Return whether it is moving."""
    noise = roughness_of(filters)
    unknown = 0.0 if filters["ticks"] >= SETTLE * frame_ticks else math.nan
    filters["trend"] += (filters["level"] - filters["trend"]) / SHORT
    features[LEVEL] = unknown + filters["level"]
    features[VIBRATION] = unknown + 0.5 * math.log(noise)
    features[SLOPE] = unknown + filters["slope"] * (3 * frame_ticks - 2)
    features[SIGN] = unknown + 0.5 * filters["sign"]
    still = filters["roughness"] / math.sqrt(frame_ticks) + quantum(filters)
    return unknown == 0 and abs(filters["level"] - filters["trend"]) > 2 * still


@kernel(inline=True)
def learn_moments(filters: Any) -> None:
    """`drift` is the variance of a mean over the last eighth of the channel's life."""
    value = filters["latest"]
    filters["frames"] += 1
    frames, gap = filters["frames"], value - filters["mean"]
    filters["mean"] += gap / frames
    filters["variance"] += (gap * (value - filters["mean"]) - filters["variance"]) / frames
    filters["usual_roughness"] += (filters["roughness"] - filters["usual_roughness"]) / frames
    filters["drift_trend"] += (value - filters["drift_trend"]) / (1 + frames / 8)
    drift = (filters["drift_trend"] - filters["mean"]) ** 2
    filters["drift"] += (drift - filters["drift"]) / (1 + frames / 2)


@kernel(inline=True)
def deviation(filters: Any) -> float:
    """Return the channel's standard deviation, and no less than a few of its quanta."""
    return math.sqrt(filters["variance"] + (2 * quantum(filters)) ** 2)


@kernel(inline=True)
def drift_share(filters: Any) -> float:
    return min(1.0, filters["drift"] / deviation(filters) ** 2)


@kernel(inline=True)
def rescale(filters: Any) -> tuple[float, float]:
    """Move a centre and unit that are far off. Return the gain and shift that convert a level."""
    filters["lost"] = filters["lost"] + 1 if filters["clipped"] else 0
    size = deviation(filters)
    if filters["lost"] > 2 * SHORT and abs(filters["latest"]) == CLIP:
        size = min(1e12, abs(filters["raw"] - filters["centre"]) / filters["unit"])
        filters["frames"] = filters["lost"] = 0
    elif (
        filters["unit"] == 0
        or filters["frames"] < SHORT
        or (1 / 3 < size < 3 and abs(filters["mean"]) < 3)
    ):
        return 1.0, 0.0
    gain, shift = 1 / size, -filters["mean"] / size
    filters["centre"] += filters["mean"] * filters["unit"]
    filters["unit"] = min(1e304, max(SMALLEST, filters["unit"] * size))
    filters["variance"], filters["drift"] = (
        filters["variance"] / size**2,
        filters["drift"] / size**2,
    )
    filters["usual_roughness"] *= gain
    filters["drift_trend"] = filters["drift_trend"] * gain + shift
    filters["mean"], filters["ticks"] = 0.0, 0
    return gain, shift
