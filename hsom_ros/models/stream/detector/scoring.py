"""How far one channel is from its limits, and the checks for a channel that is stuck or missing."""

import math

from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.detector import constants as tuned
from hsom_ros.models.stream.detector import statistics as kinds
from hsom_ros.models.stream.detector.familiarity import experience_of
from hsom_ros.models.stream.detector.features import drift_share, is_moving, quantum
from hsom_ros.models.stream.detector.limits import limit_of, record_of
from hsom_ros.models.stream.detector.state import DetectorState

_AT_FOUR_DAYS = 1 + tuned.DAY_SPREAD / 4  # Past this widening, the floor is widened too.


@kernel(inline=True)
def _day_widening(detector: DetectorState, index: int) -> float:
    """Return how far another day may lie from those that were learned, in records."""
    counters = detector.counters[0]
    if 2 * counters["frames_today"] >= counters["frames"]:
        return 1.0  # The model is mostly of today.
    drifting = 1 + 3 * tuned.DRIFT_PENALTY * drift_share(detector.filters[index])
    return (1 + tuned.DAY_SPREAD / max(1, counters["days"])) * drifting


@kernel(inline=True)
def score_channel(
    detector: DetectorState, index: int, caution: float, frozen: bool
) -> tuple[float, float]:
    """Set the channel's novelty and cause.

    Return its novelty if it were trusted in full, and that of a lasting change in its behaviour.
    """
    channel, filters = detector.channels[index], detector.filters[index]
    counters, statistics = detector.counters[0], detector.statistics[index]
    experience = max(experience_of(channel), filters["frames"] * frozen)
    doubt, widening = 1 + (tuned.LEAST_MOTION / experience) ** 2, _day_widening(detector, index)
    rezero = tuned.REZERO * record_of(statistics[kinds.DAYS]) * (counters["days"] > 1)
    drifting = 1 + tuned.DRIFT_PENALTY * drift_share(filters)
    plain = lasting = channel["novelty"] = 0.0
    for kind in range(kinds.STATISTICS):
        statistic, cause, floor = statistics[kind], kinds.CAUSE_OF[kind], kinds.FLOORS[kind]
        height, margin = kinds.height_of(statistic, kind), statistic["margin"]
        statistic["peak"] = max(statistic["peak"], height)
        if height == 0 or channel["age"] < channel["warm_up"]:
            continue
        if kind >= kinds.DAYS:
            # The level of a channel that never moves, such as a temperature, is all up to the day.
            still = 4 / (1 + channel["motion"] / tuned.SHORT) * (kind <= kinds.DAYS + 1)
            wider = widening * (1 + still) if widening > 1 else margin
            limit = limit_of(statistic, floor * max(1.0, wider / _AT_FOUR_DAYS), wider)
        elif kind >= kinds.BURST:
            limit = margin * limit_of(statistic, floor, tuned.MARGIN)
            limit = drifting * math.sqrt(limit**2 + rezero**2 * (cause != kinds.VIBRATION))
        else:
            limit = margin * limit_of(statistic, floor, 1.0)
        if kind >= kinds.BURST:  # A young model has seen few of the long averages.
            limit *= 1 + 2 * tuned.LONG / (tuned.SHORT * max(1, statistic["blocks"]))
        plain = max(plain, height / limit)
        # Rest does tell how much a channel shakes at rest.
        at_rest = (kind == kinds.SPIKE or cause == kinds.VIBRATION) and not is_moving(filters)
        limit *= caution * (1.0 if at_rest else doubt)
        if counters["probation"] and statistic["suspect"] * statistic["value"] > 0:
            before = height * statistic["suspect"] / statistic["value"]
            limit = min(limit, max(before / 2, limit_of(statistic, floor, 1.0)))
        if kind >= kinds.CHANGES and counters["alarm"]:  # So that it ends soon after its fault.
            statistic["value"] *= min(1.0, limit / tuned.RELEASE / height)
        if kind > kinds.DAYS:  # An offset may drift, as a battery's does, and is still learned.
            lasting = max(lasting, height / limit)
        if height / limit > channel["novelty"]:
            calm = cause == kinds.VIBRATION and statistic["value"] < 0
            channel["novelty"], channel["cause"] = height / limit, kinds.CALM if calm else cause
    return plain, lasting


@kernel(inline=True)
def check_channel(detector: DetectorState, index: int) -> bool:
    """Say whether a channel is missing, or has stopped dead away from zero, for far too long."""
    channel, filters, memory = detector.channels[index], detector.filters[index], detector.memory
    run, longest, cause = filters["gap"], channel["longest_gap"], kinds.MISSING
    abrupt = abs(filters["step"]) > 2 * quantum(filters) * filters["unit"]
    if abrupt and abs(filters["raw"]) > tuned.SIGN_WIDTH * filters["unit"] and not run:
        run, longest, cause = filters["repeats"], channel["most_repeats"], kinds.STUCK
    # The longer the longest healthy run, the more may be added to it.
    novelty = (run - longest) / (memory / 4 + longest * (2 + longest / memory))
    if novelty < 1 or channel["age"] < channel["warm_up"] or channel["command"]:
        return False
    channel["novelty"], channel["cause"] = max(novelty, channel["novelty"]), cause
    return True
