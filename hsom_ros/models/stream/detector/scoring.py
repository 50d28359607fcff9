"""How far one channel is from its limits, and the checks for a channel that is stuck or missing."""

import math
from typing import Any

from hsom_ros._jit.compiling import kernel
from hsom_ros.models.stream.detector import constants as tuned
from hsom_ros.models.stream.detector import statistics as kinds
from hsom_ros.models.stream.detector.familiarity import experience_of
from hsom_ros.models.stream.detector.features import drift_share, is_moving, quantum
from hsom_ros.models.stream.detector.limits import limit_of, record_of
from hsom_ros.models.stream.detector.state import DetectorState


@kernel(inline=True)
def _days_known(detector: DetectorState, index: int) -> int:
    return detector.counters[0]["days"] - detector.channels[index]["days_missed"]


@kernel(inline=True)
def _day_limit(detector: DetectorState, index: int, kind: int, floor: float) -> float:
    """Return the limit of an average that includes today's level, so allows for other days."""
    counters, statistics = detector.counters[0], detector.statistics[index]
    drifting = 1 + 3 * tuned.DRIFT_PENALTY * drift_share(detector.filters[index])
    limit = statistics[kind]["margin"] * limit_of(statistics[kind], floor, drifting)
    frames = counters["frames"] - detector.channels[index]["joined"]
    if 2 * counters["frames_today"] >= frames:  # What is known of it is mostly of today.
        return limit * _sample_factor(statistics[kind], tuned.LONG)
    # What the record has beyond chance, which the same signal's changes show, is due to the day.
    chance = record_of(statistics[kind - kinds.DAYS + kinds.CHANGES])
    between = math.sqrt(max(0.0, record_of(statistics[kind]) ** 2 - chance**2 / 4))
    spread = tuned.DAY_SPREAD / max(1, _days_known(detector, index))
    # The level of a channel that never moves, such as a temperature, is all up to the day.
    of_level = kind <= kinds.DAYS + 1
    blocks_moved = detector.channels[index]["motion"] / tuned.SHORT
    still = 1 + tuned.STILL_ALLOWANCE / (1 + blocks_moved) * of_level
    allowance = (1 + spread) * between * drifting + spread * tuned.LASTING_FLOOR / 2
    return math.sqrt(limit**2 + (still * allowance) ** 2)


@kernel(inline=True)
def _change_limit(detector: DetectorState, index: int, kind: int, floor: float) -> float:
    """Return the limit of an average's change from today's own level."""
    statistics, brief = detector.statistics[index], kind <= kinds.BURST
    limit = statistics[kind]["margin"] * limit_of(statistics[kind], floor, tuned.MARGIN)
    of_level = kinds.CAUSE_OF[kind] not in (kinds.VIBRATION, kinds.OUT_OF_STEP)
    if of_level and _days_known(detector, index) > 1:
        limit = math.sqrt(limit**2 + (tuned.REZERO * record_of(statistics[kinds.DAYS])) ** 2)
    drifting = 1 + tuned.DRIFT_PENALTY * drift_share(detector.filters[index])
    return limit * drifting * _sample_factor(statistics[kind], tuned.SHORT if brief else tuned.LONG)


@kernel(inline=True)
def _sample_factor(statistic: Any, span: int) -> float:
    """Return how much to widen a limit while few independent averages of `span` are known."""
    return 1 + tuned.SMALL_SAMPLE * span / (tuned.SHORT * max(1, statistic["blocks"]))


@kernel(callee_only=True)
def set_limits(detector: DetectorState, frozen: bool) -> None:
    """Work out every limit. They move slowly, so once a block will do."""
    counters = detector.counters[0]
    for index in range(detector.channels.size):
        for kind, statistic in enumerate(detector.statistics[index]):
            floor = kinds.FLOORS[kind]
            if kinds.CAUSE_OF[kind] == kinds.SHIFT and not frozen and counters["frames"]:
                floor *= (
                    tuned.LEARNING_DAY_FLOOR if kind == kinds.DAYS else tuned.LEARNING_OFFSET_FLOOR
                )
            if kind >= kinds.DAYS:
                statistic["limit"] = _day_limit(detector, index, kind, floor)
            elif kind >= kinds.RHYTHM:
                statistic["limit"] = _change_limit(detector, index, kind, floor)
            else:
                statistic["limit"] = statistic["margin"] * limit_of(statistic, floor, 1.0)
    counters["limits_left"] = tuned.SHORT


@kernel(inline=True)
def score_channel(
    detector: DetectorState, index: int, caution: float, strict: bool, frozen: bool
) -> tuple[float, float]:
    """Set the channel's novelty, its worst statistic over that one's limit, and the cause.

    Return the novelty before caution and inexperience widen the limits, and that of the long
    averages which show a lasting change in its behaviour.
    """
    channel, filters = detector.channels[index], detector.filters[index]
    counters = detector.counters[0]
    experience = max(experience_of(channel), filters["frames"] * frozen)
    inexperience = 1 + (tuned.LEAST_MOTION / experience) ** 2
    # Rest does tell how much a channel shakes at rest, if it shakes at all.
    at_rest = not is_moving(filters) and filters["mean_roughness"] > quantum(filters)
    raw_novelty = lasting = channel["novelty"] = channel["fast_novelty"] = 0.0
    for kind in range(kinds.STATISTICS):
        statistic, cause = detector.statistics[index, kind], kinds.CAUSE_OF[kind]
        magnitude, limit = kinds.magnitude_of(statistic, kind), statistic["limit"]
        statistic["peak"] = max(statistic["peak"], magnitude)
        if magnitude == 0 or channel["age"] < channel["warm_up"]:
            continue
        raw_novelty = max(raw_novelty, magnitude / limit)
        if kind == kinds.RHYTHM and (counters["accepting"] or not strict):
            continue  # So far it is only unfamiliar.
        shaking = kind == kinds.SPIKE or cause == kinds.VIBRATION
        limit *= 1.0 if channel["blamed"] and kind > kinds.JUMP else caution
        limit *= 1.0 if shaking and at_rest else inexperience
        if counters["hold_off"] and statistic["suspect"] * statistic["value"] > 0:
            # The fault that stood before the restart is found again at half its size.
            before = magnitude * statistic["suspect"] / statistic["value"]
            limit = min(limit, max(before / 2, limit_of(statistic, kinds.FLOORS[kind], 1.0)))
        if kind >= kinds.CHANGES and counters["alarm"]:  # So that it ends soon after its fault.
            statistic["value"] *= min(1.0, limit / tuned.RELEASE / magnitude)
        novelty = magnitude / limit
        if kind <= kinds.BURST:
            channel["fast_novelty"] = max(channel["fast_novelty"], novelty)
        elif kind > kinds.DAYS:
            lasting = max(lasting, novelty)
        if novelty > channel["novelty"]:
            calm = cause == kinds.VIBRATION and statistic["value"] < 0
            channel["novelty"], channel["cause"] = novelty, kinds.CALM if calm else cause
    return raw_novelty, lasting


@kernel(inline=True)
def check_dead_channel(detector: DetectorState, index: int) -> bool:
    """Return whether a channel has been missing, or stuck away from zero, for far too long."""
    channel, filters, memory = detector.channels[index], detector.filters[index], detector.memory
    run, longest, cause = filters["gap"], channel["longest_gap"], kinds.MISSING
    abrupt = abs(filters["step"]) > 2 * quantum(filters) * filters["unit"]
    if abrupt and abs(filters["raw"]) > tuned.SIGN_WIDTH * filters["unit"] and not run:
        run, longest, cause = filters["repeats"], channel["most_repeats"], kinds.STUCK
    # The longer a channel has stood still in health, the more may be added to that.
    novelty = (run - longest) / (memory / 4 + longest * (2 + longest / memory))
    if cause == kinds.MISSING:  # A burst of lost samples is no dead sensor.
        novelty = run / max(memory / 4 + 3 * longest, tuned.SHORT / 2 * detector.frame_ticks)
    if novelty < 1 or channel["age"] < channel["warm_up"] or channel["command"]:
        return False
    channel["novelty"], channel["cause"] = max(novelty, channel["novelty"]), cause
    channel["fast_novelty"] = channel["novelty"]
    return True
