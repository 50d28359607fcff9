"""Turns samples into frames: for each channel, its level, vibration, slope and sign.

As in the core's scaler, a channel's centre and unit move in rare jumps. But that one learns each
sample at once. This one learns only frames that are not suspect, so a fault cannot rescale it.
"""

import math
from typing import Any

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, records
from hsom_ros.core.scaler import LARGEST, SMALLEST, bounded, is_garbage
from hsom_ros.models.stream.detector import constants as tuned

FEATURES = 4
LEVEL, VIBRATION, SLOPE, SIGN = range(FEATURES)
ROUNDING = 1e-6  # Of a value's size: a float32's last digits.
_FINEST = 1e-3  # Of the unit: the quantum of a channel that has none.
_COARSEST = 1e12  # Of the unit: the largest quantum. Garbage leaves ones whose squares overflow.


def new_filters(channels: int) -> Array:
    """Sizes after `step` are in the channel's `unit`, and levels are from its `centre`."""
    return records(
        channels,
        centre=0.0,
        unit=0.0,  # 0 until the channel has changed.
        resolution=0.0,  # Its quantisation step.
        raw=0.0,  # The latest sample, and its latest change.
        step=0.0,
        latest=0.0,  # The last two samples, scaled and clipped.
        before=0.0,
        first=0.0,  # The first low-pass stage. `level` is the second, and `slope` its change.
        level=0.0,
        slope=0.0,
        first_sign=0.0,  # The same two stages, of a soft sign.
        sign=0.0,
        trend=0.0,  # A short moving average of the level.
        roughness=0.0,  # A moving average of the absolute second difference.
        peak=0.0,  # The largest second difference in this frame.
        activity=0.0,  # The share of recent frames with motion.
        floor=0.0,  # The roughness that does not matter. 0 until the scale has been learned.
        **dict.fromkeys(["mean", "variance", "slope_variance", "mean_roughness"], 0.0),
        **dict.fromkeys(["drift_trend", "drift"], 0.0),  # See learn_moments.
        usual_gap=0.0,  # Ticks between samples, less one.
        received=0.0,  # The shares of recent ticks that had a sample, and a second difference.
        coverage=0.0,
        **dict.fromkeys(["samples", "frames", "since_seam", "gap", "repeats"], 0),
        flickers=0,  # Steps in a row that undid the one before.
        clipped=0,  # Frames left to count as clipped, and as a far outlier.
        outlier=0,
        saturated=0,  # Frames in a row that counted as clipped.
        consecutive=0,  # Samples since the last gap.
        roughness_samples=0,
    )


@kernel(inline=True)
def _track_resolution(filters: Any, value: float, learning: bool) -> None:
    """Track the resolution: the smallest step, or the one by which a channel keeps flickering."""
    step = value - filters["raw"]
    flickers = abs(step + filters["step"]) < _FINEST * abs(step)
    filters["flickers"], filters["step"] = filters["flickers"] + 1 if flickers else 0, step
    if learning and is_garbage(filters["unit"], max(abs(value), abs(filters["raw"]))):
        filters["unit"] = filters["floor"] = filters["frames"] = 0  # Garbage had set its scale.
        filters["centre"] = value
    shows_quantum = abs(step) < filters["resolution"] or filters["flickers"] == tuned.SETTLE
    if filters["unit"] == 0 or (learning and shows_quantum):
        filters["resolution"] = max(abs(step), ROUNDING * abs(value), SMALLEST)
        filters["unit"] = filters["unit"] or 2 * filters["resolution"]


@kernel(inline=True)
def _hold_ticks(filters: Any) -> int:
    """Return for how long a channel that usually comes with gaps keeps its last value."""
    return 2 * int(filters["usual_gap"] + 0.25)


@kernel(inline=True)
def push_sample(filters: Any, value: float, frame_ticks: int, learning: bool, seam: bool) -> None:
    """Take one raw sample.

    A channel that usually comes with gaps is held through them. Any other gap of up to a frame is
    bridged by a straight line once it ends, and a longer one is a seam.
    """
    filters["since_seam"] *= not seam
    counted = int(not seam)  # A seam is no evidence that a channel is missing or stuck.
    steps, hold = 1 + filters["gap"], _hold_ticks(filters)
    if value == value:
        filters["samples"] += 1
        filters["repeats"] = filters["repeats"] + counted if value == filters["raw"] else 0
        if filters["samples"] <= 2:  # A driver's first sample may be a placeholder.
            filters["centre"], filters["since_seam"] = value, 0
        elif value != filters["raw"]:
            _track_resolution(filters, value, learning)
        filters["raw"], filters["gap"] = value, 0
        steps = min(max(1, steps - hold), frame_ticks + 1) if filters["since_seam"] else 1
        _filter_sample(filters, steps, frame_ticks)
        return
    filters["gap"] += counted * (filters["samples"] > 0)
    filters["since_seam"] *= filters["gap"] <= hold + frame_ticks
    if filters["since_seam"] and filters["gap"] <= hold:
        _filter_sample(filters, 1, frame_ticks)


@kernel(inline=True)
def _filter_sample(filters: Any, steps: int, frame_ticks: int) -> None:
    """Low-pass filter the raw value, interpolating over the `steps` ticks since the last."""
    value, unit = filters["raw"], max(filters["unit"], SMALLEST)
    scaled = bounded((value - filters["centre"]) / unit, tuned.CLIP)
    sign = value / (tuned.SIGN_WIDTH * unit + abs(value)) if filters["unit"] else 0.0
    if abs(scaled) == tuned.CLIP:
        filters["clipped"] = tuned.SHORT
        if abs(value - filters["centre"]) / tuned.CLIP**2 > unit:  # No new work goes so far.
            filters["outlier"] = tuned.SHORT
    if filters["since_seam"] == 0:
        filters["first"] = filters["level"] = filters["trend"] = scaled
        filters["first_sign"] = filters["sign"] = sign
        filters["consecutive"] = filters["roughness_samples"] = filters["roughness"] = 0
        filters["received"] = filters["coverage"] = 1
    filters["since_seam"] += steps
    filters["consecutive"] = filters["consecutive"] + 1 if steps == 1 else 1
    # Roughness is the mean second difference, beyond what a flicker of one quantum gives.
    if filters["consecutive"] > 2:
        curvature = abs(scaled - 2 * filters["latest"] + filters["before"])
        filters["peak"] = max(filters["peak"], curvature)
        filters["roughness_samples"] += 1
        curvature = max(0.0, curvature - 2 * filters["resolution"] / unit)
        span = min(filters["roughness_samples"], tuned.ROUGHNESS_FRAMES * frame_ticks)
        filters["roughness"] += (curvature - filters["roughness"]) / span
    rate = min(1.0, 1 / (tuned.SMOOTHING * frame_ticks))
    for left in range(steps - 1, -1, -1):
        point = scaled - (scaled - filters["latest"]) * left / steps if left else scaled
        filters["first"] += rate * (point - filters["first"])
        filters["slope"] = rate * (filters["first"] - filters["level"])
        filters["level"] += filters["slope"]
        filters["first_sign"] += rate * (sign - filters["first_sign"])
        filters["sign"] += rate * (filters["first_sign"] - filters["sign"])
        consecutive = filters["consecutive"] > 2 or filters["consecutive"] == filters["since_seam"]
        filters["received"] += rate / 4 * ((left == 0) - filters["received"])
        filters["coverage"] += rate / 4 * (consecutive - filters["coverage"])
    filters["before"], filters["latest"] = filters["latest"], scaled


@kernel(inline=True)
def quantum(filters: Any) -> float:
    """Return the least change that the channel can show, in its unit."""
    return _FINEST + min(_COARSEST, filters["resolution"] / max(filters["unit"], SMALLEST))


@kernel(inline=True)
def relative_roughness(filters: Any) -> float:
    return 1 + filters["roughness"] / max(filters["floor"], _FINEST)


@kernel(inline=True)
def vibration_of(filters: Any) -> float:
    """Return the vibration feature: half the logarithm of the roughness over its floor."""
    return 0.5 * math.log(relative_roughness(filters))


@kernel(inline=True)
def write_features(filters: Any, frame_ticks: int, features: Array) -> None:
    """End a frame, and fill the channel's features: NaN until they have settled."""
    # The level is extrapolated along its slope, for up to half a frame.
    behind = max(0, filters["gap"] - _hold_ticks(filters))
    settled = filters["since_seam"] >= tuned.SETTLE * frame_ticks and 2 * behind <= frame_ticks
    unknown = 0.0 if settled else math.nan
    features[LEVEL] = unknown + filters["level"] + behind * filters["slope"]
    features[VIBRATION] = unknown + vibration_of(filters)
    if filters["coverage"] < 0.5:
        features[VIBRATION] = math.nan
    features[SLOPE] = unknown + filters["slope"] * (3 * frame_ticks - 2)
    features[SIGN] = unknown + 0.5 * filters["sign"]
    filters["trend"] += (filters["level"] - filters["trend"]) / tuned.SHORT
    noise = filters["roughness"] / math.sqrt(frame_ticks) + 2 * quantum(filters)
    moving = abs(filters["level"] - filters["trend"]) > 2 * noise
    # A rhythm that is too quick for the frames is still smoother than noise.
    moving |= abs(filters["latest"] - filters["trend"]) > 2 * (filters["roughness"] + noise)
    filters["activity"] += ((settled and moving) - filters["activity"]) / tuned.SETTLE
    filters["saturated"] = filters["saturated"] + 1 if filters["clipped"] else 0
    filters["clipped"] -= filters["clipped"] > 0
    filters["outlier"] -= filters["outlier"] > 0


@kernel(inline=True)
def is_moving(filters: Any) -> bool:
    """Return whether the level has left its trend for longer than noise or a spike would."""
    return filters["activity"] > 0.5


@kernel(inline=True)
def is_saturated(filters: Any) -> bool:
    """Return whether the channel has been out of its scale for longer than a glitch lasts."""
    return filters["saturated"] > 2 * tuned.SHORT


@kernel(inline=True)
def significant_error(filters: Any, error: float) -> float:
    """Apply a dead band of half a quantum, and add back what a long clipping hides."""
    error -= bounded(error, quantum(filters) / 2)
    if abs(filters["trend"]) < tuned.CLIP / 2:
        return error
    scaled = bounded((filters["raw"] - filters["centre"]) / filters["unit"], tuned.CLIP**2)
    return error + scaled - filters["latest"]


@kernel(inline=True)
def learn_moments(filters: Any, slope: float) -> None:
    """Update the channel's running moments, by Welford's method.

    `drift` is the variance of `drift_trend`, a mean over the last eighth of the channel's life.
    """
    filters["frames"] += 1
    value, frames, gap = filters["latest"], filters["frames"], filters["latest"] - filters["mean"]
    filters["mean"] += gap / frames
    filters["variance"] += (gap * (value - filters["mean"]) - filters["variance"]) / frames
    filters["slope_variance"] += (slope**2 - filters["slope_variance"]) / frames
    filters["mean_roughness"] += (filters["roughness"] - filters["mean_roughness"]) / frames
    filters["drift_trend"] += (value - filters["drift_trend"]) / (1 + frames / 8)
    drift = (filters["drift_trend"] - filters["mean"]) ** 2
    filters["drift"] += (drift - filters["drift"]) / (1 + frames / 2)


@kernel(inline=True)
def deviation(filters: Any) -> float:
    """Return the channel's standard deviation, and no less than two quanta."""
    return math.sqrt(filters["variance"] + (2 * quantum(filters)) ** 2)


@kernel(inline=True)
def drift_share(filters: Any) -> float:
    """Return the share of the channel's variance that is slow drift."""
    return min(1.0, filters["drift"] / deviation(filters) ** 2)


@kernel(inline=True)
def roughness_floor(filters: Any) -> float:
    return quantum(filters) + tuned.QUIET_SHARE * filters["mean_roughness"]


@kernel(inline=True)
def rescale(filters: Any, extent: float) -> tuple[float, float]:
    """Move a scale that is threefold off. Return the gain and shift of a level, or a gain of NaN.

    `extent` is the range that is known. The gain is 0 if nothing that was learned is worth keeping.
    """
    size = max(deviation(filters), 2 * extent / tuned.CLIP)  # Rare moves must stay in reach.
    floor, keep = roughness_floor(filters), filters["floor"] > 0
    coarse = filters["floor"] > 3 * floor and filters["frames"] < 2 * tuned.LONG
    slack = tuned.EARLY_SCALE_SLACK if filters["frames"] == 3 * tuned.SHORT else tuned.SCALE_SLACK
    fits = 1 / slack < size < slack and abs(filters["mean"]) < 3 and floor < 3 * filters["floor"]
    if is_saturated(filters) and abs(filters["latest"]) == tuned.CLIP:
        size = min(1e100, abs(filters["raw"] - filters["centre"]) / filters["unit"])
        filters["frames"] = filters["saturated"] = filters["clipped"] = keep = False
    elif (fits and not coarse) or not filters["unit"] or (keep and filters["frames"] < tuned.SHORT):
        return math.nan, 0.0
    shift = -filters["mean"] / size
    filters["centre"] += filters["mean"] * filters["unit"]
    filters["unit"] = min(LARGEST, max(SMALLEST, filters["unit"] * size))
    filters["variance"] /= size**2
    filters["slope_variance"] /= size**2
    filters["drift"] /= size**2
    filters["mean_roughness"] /= size
    filters["drift_trend"] = filters["drift_trend"] / size + shift
    filters["mean"], filters["since_seam"], filters["floor"] = 0.0, 0, roughness_floor(filters)
    return keep / size, shift
