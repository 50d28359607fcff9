"""How the detector learns as it watches, and keeps from learning a fault.

A frame waits before it is learned, and an alarm drops all that wait. A long average's peak is
learned only once the average has come down again. So what judges is always older than a fault.
"""

import math

from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.detector.constants import (
    DRIFT_RIDGE,
    FINEST,
    LEAST_MOTION,
    LONG,
    NOISE_BIAS,
    SHRINKAGE,
)
from hsom_ros.models.stream.detector.context import grow_map, move_feature, share_frame
from hsom_ros.models.stream.detector.features import (
    FEATURES,
    LEVEL,
    SIGN,
    SLOPE,
    VIBRATION,
    deviation,
    drift_share,
    learn_moments,
    quantum,
    rescale,
)
from hsom_ros.models.stream.detector.limits import learn_peak, limit_of
from hsom_ros.models.stream.detector.local_models import convert_feature, solve_stalest
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.detector.statistics import CHANGES, STATISTICS, floor_of, height_of

UNKNOWN = 1e30  # Stands for NaN in the queue, so that a saved model is finite.


@kernel(no_cpython_wrapper=True)
def convert_channel(detector: DetectorState, index: int, gain: float, shift: float) -> None:
    """Follow a channel's new scale or, with a gain of 0, forget all that was learned of it."""
    at, context, channel = (
        detector.channels[index]["at"],
        detector.context,
        detector.channels[index],
    )
    channel["low"], channel["high"] = channel["low"] * gain + shift, channel["high"] * gain + shift
    vibration = detector.models.means[0, at + VIBRATION]
    calmer = 0.5 * math.log(max(0.0, math.exp(2 * vibration) - FINEST) * gain + FINEST) - vibration
    gains = gain, 1.0 * (gain != 0), gain, min(1.0, gain)
    shifts = shift, calmer * (gain != 0), 0.0, 0.0
    for kind in range(FEATURES):
        convert_feature(detector.models, at + kind, gains[kind], shifts[kind])
        move_feature(context, at + kind, gains[kind], shifts[kind], context.scales[at + kind])
        for waiting in detector.queue:
            known = waiting[at + kind] < UNKNOWN / 2 and gain != 0
            waiting[at + kind] = (
                waiting[at + kind] * gains[kind] + shifts[kind] if known else UNKNOWN
            )
    today = detector.today[index]
    today["offset"] = today["gain"] = today["size"] = today["vibration"] = today["roughness"] = 0
    today["weight"] = today["offset_weight"] = today["gain_weight"] = 0
    for statistic in detector.statistics[index]:
        statistic["value"] = statistic["peak"] = statistic["newer"] = statistic["older"] = 0
        statistic["blocks"] = statistic["turnover"] = 0


@kernel(no_cpython_wrapper=True)
def weigh_channel(detector: DetectorState, index: int) -> None:
    """Set how much a channel counts for the map, and how far it is trusted to explain others."""
    filters, at, models = detector.filters[index], detector.channels[index]["at"], detector.models
    size, drift, quietest = deviation(filters), drift_share(filters), 0.0
    for node in range(len(models.counts) - 1):
        vibration = models.means[node, at + VIBRATION]
        if models.counts[node, at + VIBRATION] >= SHRINKAGE / 3 and not 0 != quietest < vibration:
            quietest = vibration
    noise = NOISE_BIAS * math.exp(2 * quietest) * (quietest != 0)
    noise *= 1.0 if detector.frame_ticks > 1 else 1 / 3  # Unsmoothed, noise is in the covariance.
    models.ridge[at + LEVEL] = max(noise, quantum(filters)) ** 2 + DRIFT_RIDGE * (drift * size) ** 2
    models.ridge[at + VIBRATION] = 1e-3
    models.ridge[at + SLOPE] = quantum(filters) ** 2
    models.ridge[at + SIGN] = 1e-5 + DRIFT_RIDGE * drift**2 / 4
    steadiness = 1 / (1 + 7 * DRIFT_RIDGE * drift)
    move_feature(detector.context, at + LEVEL, 1.0, 0.0, steadiness / size)
    move_feature(detector.context, at + SLOPE, 1.0, 0.0, 1 / size)
    move_feature(detector.context, at + SIGN, 1.0, 0.0, steadiness)


@kernel(inline=True)
def learn_limits(detector: DetectorState, unconditional: bool) -> None:
    """End a block."""
    learn_peak(detector.newness[0], 0.1, detector.period)
    for index in range(detector.channels.size):
        channel = detector.channels[index]
        young = channel["age"] < channel["warm_up"] or channel["motion"] < LEAST_MOTION
        for kind in range(STATISTICS if detector.today[index]["weight"] > 0 else 0):
            statistic, floor = detector.statistics[index, kind], floor_of(kind)
            over = height_of(statistic, kind) * statistic["margin"] > limit_of(
                statistic, floor, 1.0
            )
            if unconditional or young or kind < CHANGES or not over:
                learn_peak(statistic, floor, detector.period)


@kernel(inline=True)
def learn_waiting_frame(detector: DetectorState) -> None:
    """Queue the present frame. Learn the oldest, if it has waited long enough for the model's age."""
    counters, frame, queue = detector.counters[0], detector.scratch_frame, detector.queue
    newest, known = queue[(counters["head"] + counters["queued"]) % len(queue)], False
    for feature in range(frame.size):
        newest[feature] = frame[feature] if frame[feature] == frame[feature] else UNKNOWN
    for index in range(detector.channels.size):
        filters, channel = detector.filters[index], detector.channels[index]
        newest[frame.size + index] = channel["moved"] > 0
        for feature in range(channel["at"], channel["at"] + FEATURES * (filters["clipped"] > 0)):
            newest[feature] = UNKNOWN
        if frame[channel["at"]] == frame[channel["at"]]:
            known = True
            learn_moments(filters)
    counters["queued"] += known
    if counters["queued"] > min(LONG - 1, counters["frames"] // 4):
        oldest = queue[counters["head"]]
        counters["head"], counters["queued"] = (
            (counters["head"] + 1) % len(queue),
            counters["queued"] - 1,
        )
        for feature in range(frame.size):
            frame[feature] = oldest[feature] if oldest[feature] < UNKNOWN / 2 else math.nan
        note_frame(detector, oldest[frame.size :])
        share_frame(detector.context, detector.models, frame, 0)
        grow_map(detector.context, detector.models)
    for index in range(detector.channels.size):
        filters = detector.filters[index]
        gain, shift = rescale(filters)
        if filters["unit"] and not filters["scaled"]:
            gain, filters["scaled"] = 0.0, 1
        if gain != 1 or shift != 0:
            convert_channel(detector, index, gain, shift)
        if gain != 1 or (counters["frames"] + index) % min(LONG, 1 + counters["frames"] // 4) == 0:
            weigh_channel(detector, index)
    solve_stalest(detector.models)


@kernel(inline=True)
def note_frame(detector: DetectorState, moving: object) -> None:
    """Count a frame that is learned toward the model's experience."""
    counters, frame, any_moving = detector.counters[0], detector.scratch_frame, False
    counters["frames"] += 1
    counters["frames_today"] += 1
    for index in range(detector.channels.size):
        channel = detector.channels[index]
        channel["motion"] += moving[index] > 0
        any_moving |= moving[index] > 0
        level = frame[channel["at"] + LEVEL]
        if level == level:
            channel["low"], channel["high"] = (
                min(channel["low"], level),
                max(channel["high"], level),
            )
    counters["quiet"] += any_moving
    counters["motion"] += any_moving
