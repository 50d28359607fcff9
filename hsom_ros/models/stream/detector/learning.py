"""How the detector learns as it watches, and keeps from learning a fault.

A frame waits before it is learned, and an alarm drops all that wait. A long average's peak is
learned only once the average has come down again. So what judges is always older than a fault.
"""

import math
from typing import Any

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.models.stream.detector import constants as tuned
from hsom_ros.models.stream.detector import features
from hsom_ros.models.stream.detector.context import (
    clear_map,
    grow_map,
    move_feature,
    update_nearest_models,
)
from hsom_ros.models.stream.detector.familiarity import is_idle, map_weight
from hsom_ros.models.stream.detector.features import FEATURES, LEVEL, SIGN, SLOPE, VIBRATION
from hsom_ros.models.stream.detector.limits import forget_records, learn_peak, record_of
from hsom_ros.models.stream.detector.local_models import convert_feature, discount_pooled
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.detector.statistics import (
    CAUSE_OF,
    FLOORS,
    RHYTHM,
    STATISTICS,
    magnitude_of,
)
from hsom_ros.models.stream.detector.statistics import VIBRATION as SHAKING

UNKNOWN = 1e30  # Stands for NaN in the queue, so that a saved model is finite.


@kernel(callee_only=True)
def convert_channel(detector: DetectorState, index: int, gain: float, shift: float) -> None:
    """Follow a channel's new scale or, with a gain of 0, forget it."""
    channel, context, today = detector.channels[index], detector.context, detector.today[index]
    channel["low"], channel["high"] = channel["low"] * gain + shift, channel["high"] * gain + shift
    gains, shifts = (gain, 0.0, gain, 1.0 * (gain > 0)), (shift, 0.0, 0.0, 0.0)
    for kind in range(FEATURES):
        feature = channel["at"] + kind
        convert_feature(detector.models, feature, gains[kind], shifts[kind])
        move_feature(context, feature, gains[kind], shifts[kind], context.scales[feature])
        for waiting in detector.queue:
            known = waiting[feature] < UNKNOWN / 2 and gains[kind] != 0
            waiting[feature] = waiting[feature] * gains[kind] + shifts[kind] if known else UNKNOWN
    channel["motion"] = channel["robot_motion"] = detector.counters[0]["limits_left"] = 0
    today["offset"] = today["gain"] = today["size"] = today["vibration"] = 0
    today["weight"] = today["offset_weight"] = today["gain_weight"] = 0
    for other in detector.today:  # Their residuals will step, which is no jump.
        other["roughness"] = 0
    for statistic in detector.statistics[index]:
        statistic["value"] = statistic["peak"] = 0
        if gain == 0:  # Otherwise the records, which have no unit, keep their meaning.
            forget_records(statistic)


@kernel(callee_only=True)
def weigh_channel(detector: DetectorState, index: int) -> None:
    """Set a channel's scale in the map's distance, and its ridge penalty as a regressor."""
    filters, at, models = detector.filters[index], detector.channels[index]["at"], detector.models
    size, quantum = features.deviation(filters), features.quantum(filters)
    drift, noise = features.drift_share(filters), filters["mean_roughness"]
    for node in range(len(models.counts) - 1):
        if models.counts[node, at + VIBRATION] >= tuned.SHRINKAGE / 3:
            noise = min(
                noise, math.expm1(2 * models.means[node, at + VIBRATION]) * filters["floor"]
            )
    # Unsmoothed, most of the noise is in the covariance already.
    bias = tuned.NOISE_BIAS * noise / (1 if detector.frame_ticks > 1 else 3)
    models.ridge[at + LEVEL] = bias**2 + quantum**2 + tuned.DRIFT_PENALTY * (drift * size) ** 2
    models.ridge[at + VIBRATION] = (tuned.QUIET_SHARE / 2) ** 2
    models.ridge[at + SLOPE] = quantum**2
    models.ridge[at + SIGN] = 1e-5 + tuned.DRIFT_PENALTY * (drift / 2) ** 2
    joined, weight = detector.channels[index]["joined"], map_weight(detector, index)
    steadiness = weight / (1 + 2 * tuned.DRIFT_PENALTY**2 * drift)
    if joined:
        move_feature(detector.context, at + VIBRATION, 1.0, 0.0, weight)
    move_feature(detector.context, at + LEVEL, 1.0, 0.0, steadiness / size)
    # A slow rhythm's slope is small, yet it is what tells the way up from the way down.
    slopes, jitter = filters["slope_variance"], (0.75 * filters["mean_roughness"] + quantum) ** 2
    clarity = max(0.0, slopes - jitter) / (slopes + jitter) ** 1.5
    steepness = max(1 / size, min(4 / size, clarity / 2))
    move_feature(detector.context, at + SLOPE, 1.0, 0.0, weight * steepness)
    move_feature(detector.context, at + SIGN, 1.0, 0.0, steadiness)


@kernel(inline=True)
def learn_limits(detector: DetectorState, unconditional: bool) -> None:
    """End a block, and learn each peak that cannot be the start of a fault."""
    detector.counters[0]["limits_left"] = 0
    map_distance = detector.map_distance[0]
    period = detector.period * (1 if unconditional else tuned.ONLINE_PERIOD)
    if unconditional or not _in_excursion(map_distance, map_distance["value"], 1.0):
        learn_peak(map_distance, 1.0, detector.period)
    for index in range(detector.channels.size):
        channel = detector.channels[index]
        warming_up = channel["age"] < channel["warm_up"]
        resting = channel["motion"] < tuned.LEAST_MOTION
        for kind in range(STATISTICS if detector.today[index]["weight"] > 0 else 0):
            statistic, floor = detector.statistics[index, kind], FLOORS[kind]
            # The level of a channel that has hardly moved is free to wander.
            free = unconditional or warming_up or (resting and CAUSE_OF[kind] != SHAKING)
            free |= kind == RHYTHM and detector.counters[0]["unfamiliar"] > 0
            if (
                free
                or kind < RHYTHM
                or not _in_excursion(statistic, magnitude_of(statistic, kind), floor)
            ):
                learn_peak(statistic, floor, period)


@kernel(inline=True)
def _in_excursion(statistic: Any, magnitude: float, floor: float) -> bool:
    """Return whether a statistic has passed its record, and not yet come half way down again."""
    passed = statistic["peak"] > max(record_of(statistic), floor / 2)
    return passed and 2 * magnitude > statistic["peak"] and statistic["blocks"] >= tuned.SETTLE


@kernel(inline=True)
def store_frame(detector: DetectorState, stored: Array) -> bool:
    """Copy the frame without glitches, and which channels move. Return whether any is known."""
    frame, any_known = detector.scratch_frame, False
    for feature in range(frame.size):
        stored[feature] = UNKNOWN * (feature < FEATURES * detector.channels.size)
    for index in range(detector.channels.size):
        filters, at = detector.filters[index], detector.channels[index]["at"]
        known = frame[at] == frame[at] and not filters["clipped"]
        for feature in range(at, at + FEATURES * known):
            stored[feature] = frame[feature] if frame[feature] == frame[feature] else UNKNOWN
        stored[frame.size + index] = known and features.is_moving(filters)
        any_known |= known
    return any_known


@kernel(inline=True)
def learn_stored_frame(detector: DetectorState, stored: Array, flags: int) -> None:
    """Update the local models and, unless `flags` freeze it, the map. Count it as experience."""
    counters, frame, moving = detector.counters[0], detector.scratch_frame, False
    for feature in range(frame.size):
        frame[feature] = stored[feature] if stored[feature] < UNKNOWN / 2 else math.nan
    for index in range(detector.channels.size):
        moving |= stored[frame.size + index] > 0
    for index in range(detector.channels.size):
        channel, level = detector.channels[index], frame[detector.channels[index]["at"]]
        channel["motion"] += stored[frame.size + index] > 0
        channel["robot_motion"] += moving
        if level == level:
            # Rest tells nothing of an accepted channel, unless the machine always rests.
            informative = moving or 10 * counters["motion"] < counters["frames"]
            channel["relearning"] = max(0, channel["relearning"] - informative)
            channel["low"] = min(channel["low"], level)
            channel["high"] = max(channel["high"], level)
    counters["frames"] += 1
    counters["frames_today"] += 1
    counters["motion"] += moving
    counters["familiar"] += moving
    update_nearest_models(detector.context, detector.models, frame, flags)


@kernel(inline=True)
def learn_waiting_frame(detector: DetectorState) -> None:
    """Queue the present frame, learn the oldest, and refit the channels' scales.

    A young model has a shorter queue.
    """
    counters, queue, frame = detector.counters[0], detector.queue, detector.scratch_frame
    for index in range(detector.channels.size):
        at = detector.channels[index]["at"]
        if frame[at] < UNKNOWN and not _is_suspect(detector, index):
            features.learn_moments(detector.filters[index], frame[at + SLOPE])
    newest = queue[(counters["head"] + counters["queued"]) % len(queue)]
    counters["queued"] += store_frame(detector, newest)
    wait = min(tuned.LONG, 1 + counters["frames"] // 4)
    if counters["queued"] >= wait:
        learn_stored_frame(detector, queue[counters["head"]], 0)
        if not is_idle(counters):
            grow_map(detector.context, detector.models)
        # The first nodes were few and wide, which the pooled covariance must soon forget.
        doubled = not counters["frames"] & counters["frames"] - 1
        if doubled and tuned.SHORT < counters["frames"] < 8 * tuned.DAY:
            discount_pooled(detector.models, 1 / 8)
        counters["head"] = (counters["head"] + 1) % len(queue)
        counters["queued"] -= 1
    for index in range(detector.channels.size):
        if _is_suspect(detector, index):
            continue
        channel = detector.channels[index]
        saturated = features.is_saturated(detector.filters[index])
        # A channel that stands still would shrink its scale until the levels it had overflowed.
        furthest = max(abs(channel["low"]), abs(channel["high"]))
        extent = max(channel["high"] - channel["low"], furthest / tuned.CLIP**3)
        gain, shift = features.rescale(detector.filters[index], extent)
        if gain == gain:
            convert_channel(detector, index, gain, shift)
        if gain == 0 and saturated and counters["motion"] < tuned.LEAST_MOTION:
            _start_again(detector)
        if gain == gain or (counters["frames"] + index) % wait == 0:
            weigh_channel(detector, index)


@kernel(inline=True)
def _is_suspect(detector: DetectorState, index: int) -> bool:
    """A channel near its limit keeps its scale: a new one would reset the limit."""
    return detector.channels[index]["novelty"] >= tuned.RELEASE


@kernel(inline=True)
def _start_again(detector: DetectorState) -> None:
    """Clear the map when a robot that has only rested sets off: it holds only noise."""
    clear_map(detector.context, detector.models)
    counters, map_distance = detector.counters[0], detector.map_distance[0]
    counters["frames"] = counters["frames_today"] = counters["queued"] = counters["limits_left"] = 0
    for channel in detector.channels:
        channel["joined"] = 0
    forget_records(map_distance)
    for statistics in detector.statistics:
        for statistic in statistics:
            statistic["blocks"] = statistic["turnover"] = 0
