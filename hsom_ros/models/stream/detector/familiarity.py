"""Tells new behaviour, which is learned, from a fault: by experience, and by how many channels."""

import math
from typing import Any

from hsom_ros._jit.compiling import kernel
from hsom_ros.models.stream.detector import constants as tuned
from hsom_ros.models.stream.detector.context import offset_from_node
from hsom_ros.models.stream.detector.features import (
    LEVEL,
    SLOPE,
    VIBRATION,
    drift_share,
    is_moving,
    quantum,
)
from hsom_ros.models.stream.detector.limits import extrapolation
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.detector.statistics import JUMP

LEAST_WEIGHT = 1e-6  # The map could not be scaled back from 0.


@kernel(inline=True)
def experience_of(channel: Any) -> float:
    """Return the frames of motion that stand behind a channel. Rest is no evidence about motion."""
    return 1 + channel["motion"] + channel["robot_motion"] / tuned.LEAST_MOTION


@kernel(inline=True)
def map_weight(detector: DetectorState, index: int) -> float:
    """Return how much a channel counts for the map.

    A late one gains weight slowly, once its scale is known, so that the map stays of use.
    """
    joined, frames = detector.channels[index]["joined"], detector.counters[0]["frames"]
    if joined and detector.filters[index]["frames"] < tuned.LEAST_MOTION:
        return LEAST_WEIGHT
    return max(LEAST_WEIGHT, min(1.0, 2 - 2 * joined / max(1, frames)))


@kernel(inline=True)
def is_idle(counters: Any) -> bool:
    """Return whether a robot that is known to move has rested too long to be informative."""
    return counters["still"] > tuned.LONG and counters["motion"] >= tuned.LEAST_MOTION


@kernel(inline=True)
def track_map_distance(detector: DetectorState, healthy: bool) -> None:
    """Update a moving average of the distance from the map, in units of the usual one."""
    map_distance, usual = detector.map_distance[0], detector.context.counters[0]["usual"] + 1e-9
    distance = math.sqrt(detector.counters[0]["distance"] / usual)
    map_distance["value"] += (distance - map_distance["value"]) / tuned.SETTLE
    map_distance["peak"] = max(map_distance["peak"], map_distance["value"]) * healthy


@kernel(inline=True)
def nonstationarity(detector: DetectorState) -> float:
    """Return how common new things are.

    They are if the distance from the map has a heavy tail, or if the channels' means still move.
    """
    map_distance, drift, experienced = detector.map_distance[0], 0.0, 1e-9
    for index in range(detector.channels.size):
        if experience_of(detector.channels[index]) >= tuned.LEAST_MOTION:
            drift, experienced = drift + drift_share(detector.filters[index]), experienced + 1
    tail = max(0.0, map_distance["tail"] - tuned.STEADY_TAIL)
    drift = max(0.0, drift / experienced - tuned.STEADY_DRIFT)
    return tuned.LEAST_NONSTATIONARITY + tail + 2 * drift


@kernel(inline=True)
def caution_factor(detector: DetectorState, statistic: Any, nonstationary: float) -> float:
    """Return how much wider limits are for the age of `statistic`. It falls to 1 with age."""
    reach = extrapolation(detector.period / 2, max(1, statistic["blocks"]))
    return math.exp(min(20, tuned.CAUTION * reach * nonstationary))


@kernel(inline=True)
def detect_new_behaviour(detector: DetectorState, strict: bool, healthy: bool) -> tuple[bool, bool]:
    """Return whether the robot does something new, and whether that may suppress an alarm.

    A channel may move where it never has, a command may be outside its learned range, or many
    channels may be far from the map. In a `strict` model only the command suppresses an alarm.
    Nothing does while an experienced channel is far out of its scale.
    """
    counters, moving, far_count = detector.counters[0], 0, 0
    counters["still"] += 1
    first_motion = new_command = outlier = unknown_channel = calibrated = False
    for index in range(detector.channels.size):
        channel, filters = detector.channels[index], detector.filters[index]
        context, at = detector.context, channel["at"]
        counters["still"] *= not is_moving(filters)
        mismatch = offset_from_node(context, at + LEVEL) ** 2
        mismatch += offset_from_node(context, at + SLOPE) ** 2
        has_limits = detector.statistics[index, JUMP]["blocks"] >= tuned.SETTLE
        calibrated |= has_limits
        if mismatch != mismatch:
            continue
        far = tuned.MISMATCH * (channel["mismatch"] + tuned.LEAST_MISMATCH)
        calm = offset_from_node(context, at + VIBRATION) < -tuned.CALM_DROP  # A stop may be new.
        channel["far_share"] += ((calm or mismatch > far) - channel["far_share"]) / tuned.SETTLE
        rate = (healthy and not is_idle(counters)) / min(1 + counters["frames"] / 4, tuned.DAY)
        channel["mismatch"] += rate * (min(mismatch, far) - channel["mismatch"])
        experienced = experience_of(channel) >= tuned.LEAST_MOTION
        late = (
            channel["joined"] > 0 and channel["age"] < channel["warm_up"] and not channel["command"]
        )
        if late or (counters["accepting"] and not experienced):  # Neither suppresses an alarm.
            continue
        # While its weight rises, a late channel is always further from the map than it was.
        if (experienced or calm or is_moving(filters)) and map_weight(detector, index) == 1:
            moving, far_count = moving + 1, far_count + (channel["far_share"] > tuned.FAR_SHARE)
        beyond = max(filters["level"] - channel["high"], channel["low"] - filters["level"])
        outside = beyond > (channel["high"] - channel["low"]) / 10 + quantum(filters) / 2
        first_motion |= not experienced and is_moving(filters) and (outside or not has_limits)
        # A channel that had never changed has no scale but its own size.
        tolerance = 0 if filters["floor"] else tuned.SIGN_WIDTH * max(1.0, abs(filters["centre"]))
        stepped = 0 < tolerance < abs(filters["raw"] - filters["centre"])
        unknown_channel |= stepped
        new_command |= channel["command"] > 0 and (stepped if tolerance else outside)
        far_out = filters["clipped"] if strict else filters["outlier"]
        outlier |= experienced and not channel["command"] and far_out > 0
    share = counters["motion"] / (detector.period * tuned.SHORT)
    broad = far_count > min(max(1, 2 * moving / 3), max(2, moving * share))
    suppressed = not outlier and (new_command or (not strict and (broad or first_motion)))
    return first_motion or new_command or unknown_channel or not calibrated, suppressed
