"""One tick of the detector: residuals, statistics, limits, and then an alarm or none."""

import math

from hsom_ros.core.arrays import Array
from hsom_ros.core.compiling import kernel
from hsom_ros.core.flags import FROZEN, RESET, SILENCE
from hsom_ros.models.stream.detector.constants import (
    CLIP,
    CM,
    CP,
    DAY,
    DAY_SPREAD,
    DC,
    DD,
    FINEST,
    LEAST_MOTION,
    LONG,
    MARGIN,
    MATURE,
    MISMATCH,
    MS,
    RELEASE,
    SETTLE,
    SHORT,
)
from hsom_ros.models.stream.detector.context import match_frame, mismatch_of
from hsom_ros.models.stream.detector.features import (
    FEATURES,
    drift_share,
    push_sample,
    quantum,
    write_features,
)
from hsom_ros.models.stream.detector.learning import learn_limits, learn_waiting_frame
from hsom_ros.models.stream.detector.limits import hold_alarm, limit_of
from hsom_ros.models.stream.detector.local_models import TARGETS, find_residuals
from hsom_ros.models.stream.detector.state import (
    CAUSE,
    NOVELTY,
    PER_CHANNEL,
    STATUS,
    DetectorState,
    Status,
)
from hsom_ros.models.stream.detector.statistics import (
    BURST,
    CALM,
    CAUSE_OF,
    CHANGES,
    DAYS,
    JUMP,
    MISSING,
    SHIFT,
    SPIKE,
    STATISTICS,
    STUCK,
    VIBRATION,
    floor_of,
    height_of,
    measure,
    run_novelty,
)
from hsom_ros.models.stream.layers import DISTANCE, RECRUITED, WINNER
from hsom_ros.models.stream.scaling import LARGEST, bounded

CALIBRATING = 1 << 16
"""A flag for `fit`: take these samples for healthy, and learn only limits from them."""
_PROVEN = 1e6  # The evidence against a channel that is stuck or missing.


@kernel(inline=True)
def read_frame(detector: DetectorState) -> None:
    for index in range(detector.channels.size):
        channel = detector.channels[index]
        features = detector.scratch_frame[channel["at"] :]
        moving = write_features(detector.filters[index], detector.frame_ticks, features)
        channel["moved"] = SETTLE if moving else max(0, channel["moved"] - 1)


@kernel(inline=True)
def _is_unfamiliar(detector: DetectorState, earned: bool, healthy: bool) -> bool:
    """Say whether a surprise now would be the robot doing something new, and no fault.

    It would if most channels are far from the map, if one moves that has not before, or if a
    command is outside all that were learned.
    """
    moving = strange = 0
    first_motion = new_command = wild = experienced = False
    for index in range(detector.channels.size):
        channel, filters = detector.channels[index], detector.filters[index]
        mismatch, seasoned = (
            mismatch_of(detector.context, channel["at"]),
            channel["motion"] + detector.counters[0]["motion"] * MS >= LEAST_MOTION,
        )
        if mismatch != mismatch:
            continue
        far = MISMATCH * (channel["mismatch"] + 0.01)
        channel["strange"] += ((mismatch > far) - channel["strange"]) / SETTLE
        if healthy:
            channel["mismatch"] += (min(mismatch, far) - channel["mismatch"]) / min(
                1 + detector.counters[0]["frames"] / 4, DAY
            )
        moving += seasoned or channel["moved"] > 0
        strange += (seasoned or channel["moved"] > 0) and channel["strange"] > 1 / 3
        experienced |= seasoned
        wild |= seasoned and abs(filters["raw"] - filters["centre"]) / CLIP**2 > filters["unit"]
        beyond = max(filters["level"] - channel["high"], channel["low"] - filters["level"])
        leeway = (channel["high"] - channel["low"]) / 10 + quantum(filters) / 2
        first_motion |= not seasoned and channel["moved"] > 0 and beyond > leeway
        new_command |= channel["command"] > 0 and beyond > leeway
    broad = strange > max(1, moving / 2)
    if earned:  # Even so, rest is no evidence about motion.
        return new_command or (broad and not experienced)
    return new_command or (not wild and (broad or first_motion))


@kernel(inline=True)
def _measure_channels(detector: DetectorState, nodes: Array) -> bool:
    """Return whether any channel could be judged."""
    frame, found, counters = detector.scratch_frame, detector.scratch_found, detector.counters[0]
    find_residuals(detector.models, nodes, frame, found)
    for node in range(detector.dwell.size):
        detector.dwell[node] *= 1 - 1 / LONG
    weight, judged = 1 / (1 + (detector.dwell[nodes[0]] / SHORT) ** 2), False
    if detector.dwell.size == 1:
        weight = 1.0
    detector.dwell[nodes[0]] += 1
    for index in range(detector.channels.size):
        channel, statistics = detector.channels[index], detector.statistics[index]
        at, target = channel["at"], channel["at"] // FEATURES * TARGETS
        statistics[SPIKE]["value"] = statistics[JUMP]["value"] = 0
        if found[1, target] == 0 or channel["command"]:
            channel["error"] = 0
            continue
        if frame[at] != frame[at]:
            channel["error"] = detector.filters[index]["latest"] - found[0, target]
            continue
        channel["error"], judged = frame[at] - found[0, target], True
        if counters["excused"] or not detector.filters[index]["scaled"]:
            continue
        level = channel["error"], found[0, target], found[1, target]
        vibration = frame[at + 1] - found[0, target + 1], found[0, target + 1], found[1, target + 1]
        if vibration[2] == 0:
            vibration = 0.0, frame[at + 1], 1.0
        still = 1.0 if counters["alarm"] else channel["novelty"]
        measure(
            statistics,
            detector.today[index],
            detector.filters[index],
            level + vibration,
            weight,
            still,
        )
    return judged


@kernel(inline=True)
def _judge_channel(detector: DetectorState, index: int, earned: bool) -> tuple[float, float]:
    """Set the channel's novelty and cause.

    Return its novelty were it trusted in full, and the highest of a lasting change in behaviour.
    """
    channel, counters, today = detector.channels[index], detector.counters[0], detector.counters[0]
    filters, motion = detector.filters[index], channel["motion"] + 1.0
    experience = motion + MS * counters["motion"]
    doubt = 1 + (LEAST_MOTION / (max(motion, filters["frames"]) if earned else experience)) ** 2
    spread, caution = 1.0, 1.0 if earned else max(1.0, detector.newness[0]["margin"] / MARGIN) ** CP
    if 2 * today["frames_today"] < counters["frames"]:
        # A channel that never moves, such as a temperature, is all difference between days.
        spread += DAY_SPREAD / max(1, counters["days"])
        spread *= 1 + 4 / (1 + motion / SHORT) + DD * drift_share(filters)
    plain = lasting = channel["novelty"] = 0.0
    for kind in range(STATISTICS if channel["age"] >= channel["warm_up"] else 0):
        statistic, cause = detector.statistics[index, kind], CAUSE_OF[kind]
        limit = limit_of(statistic, floor_of(kind), spread if kind >= DAYS else 1.0)
        if counters["probation"] and statistic["suspect"] * statistic["value"] > 0:
            limit = min(
                limit, max(abs(statistic["suspect"]) / 2, limit_of(statistic, floor_of(kind), 1.0))
            )
        limit *= CM if cause == VIBRATION and statistic["value"] < 0 else 1.0
        plain = max(plain, height_of(statistic, kind) / limit)
        limit *= caution * (1 + DC * drift_share(filters) * (BURST <= kind < DAYS))
        limit *= 1.0 if (kind == SPIKE or cause == VIBRATION) and not channel["moved"] else doubt
        if kind >= CHANGES and counters["alarm"]:  # So that an alarm ends soon after its fault.
            statistic["value"] = bounded(statistic["value"], limit / RELEASE)
        novelty = height_of(statistic, kind) / limit
        lasting = max(lasting, novelty * (kind >= DAYS and cause != SHIFT))
        if novelty > channel["novelty"]:
            calm = cause == VIBRATION and statistic["value"] < 0
            channel["novelty"], channel["cause"] = novelty, CALM if calm else cause
    for kind in range(STATISTICS):
        statistic = detector.statistics[index, kind]
        statistic["peak"] = max(statistic["peak"], height_of(statistic, kind))
    return plain, lasting


@kernel(inline=True)
def _check_channel(detector: DetectorState, index: int) -> float:
    """Return the novelty of a channel that is missing, or that has stopped dead away from zero."""
    channel, filters = detector.channels[index], detector.filters[index]
    if channel["age"] < channel["warm_up"] or channel["command"]:
        return 0.0
    novelty, cause = run_novelty(filters["gap"], channel["longest_gap"], detector.memory), MISSING
    abrupt = filters["step"] > 2 * filters["resolution"] + FINEST * filters["unit"] / 10
    if abrupt and filters["raw"] != 0 and not filters["gap"]:
        novelty, cause = (
            run_novelty(filters["repeats"], channel["most_repeats"], detector.memory),
            STUCK,
        )
    if novelty >= 1:
        channel["novelty"], channel["cause"] = max(novelty, channel["novelty"]), cause
    return novelty


@kernel(inline=True)
def _drop_evidence(detector: DetectorState, values_too: bool) -> None:
    for statistics in detector.statistics:
        for statistic in statistics:
            statistic["peak"] = 0
            statistic["value"] *= not values_too


@kernel(inline=True)
def _decide(detector: DetectorState, earned: bool, unfamiliar: bool, calibrating: bool) -> bool:
    """Raise, hold or end the alarm. Return whether this frame may be learned."""
    counters = detector.counters[0]
    worst = plain = lasting = proven = 0.0
    for index in range(detector.channels.size):
        channel = detector.channels[index]
        own, slow = _judge_channel(detector, index, earned)
        if counters["waiting"]:  # A jolt is over before it is known to be a fault.
            channel["novelty"] = max(channel["novelty"], channel["held"])
        channel["held"] = channel["novelty"] if channel["novelty"] >= 1 else 0.0
        proven = max(proven, _check_channel(detector, index))
        worst, plain, lasting = max(worst, channel["novelty"]), max(plain, own), max(lasting, slow)
        channel["novelty"] *= not calibrating
    if calibrating:
        return True
    undecided = not counters["alarm"] and proven < 1 and worst >= 1
    counters["waiting"] = counters["waiting"] + 1 if undecided else 0
    counters["excused"] = max(0, counters["excused"] - 1)
    if undecided and counters["waiting"] <= (
        0 if earned and not unfamiliar and counters["quiet"] > LEAST_MOTION else SETTLE + 2
    ):
        worst = 0.0
    elif unfamiliar and (undecided or counters["excused"]) and proven < 1:
        counters["excused"], counters["waiting"], worst = SHORT, 0, 0.0
        _drop_evidence(detector, True)
    counters["alarm"] = hold_alarm(detector.holds[0], worst)
    counters["unfamiliar"] = hold_alarm(
        detector.holds[1],
        max(counters["excused"], plain * (worst < RELEASE and not counters["waiting"])),
    )
    if counters["unfamiliar"] and not earned:
        counters["quiet"] = 0
    if counters["alarm"]:
        _drop_evidence(detector, False)
    if counters["alarm"] or lasting > RELEASE:
        counters["queued"] = 0
    return not (counters["alarm"] or counters["probation"] or lasting > RELEASE)


@kernel(no_cpython_wrapper=True)
def _step_frame(detector: DetectorState, learning: bool, calibrating: bool) -> int:
    counters, context = detector.counters[0], detector.context
    earned = (
        not learning or counters["accepting"] > 0 or counters["quiet"] > detector.period * SHORT
    )
    read_frame(detector)
    nodes = context.scratch_nodes[: match_frame(context, detector.scratch_frame, FROZEN)]
    spike, counters["distance"] = (
        context.layer.latest[0]["spike"],
        context.layer.latest[0]["distance"],
    )
    newness = detector.newness[0]
    newness["peak"] = max(newness["peak"], math.sqrt(counters["distance"])) * (
        not counters["alarm"]
    )
    unfamiliar = judged = False
    if nodes.size:
        unfamiliar = _is_unfamiliar(
            detector, earned, (learning or calibrating) and not counters["alarm"]
        )
        judged = _measure_channels(detector, nodes)
    counters["unjudged"] = 0 if judged else counters["unjudged"] + 1
    healthy = _decide(detector, earned, unfamiliar, calibrating)
    for index in range(detector.channels.size):
        detector.filters[index]["peak"] = 0
    counters["probation"] = 0 if counters["alarm"] else max(0, counters["probation"] - 1)
    counters["accepting"] -= counters["accepting"] > 0
    block_ends = counters["ticks"] % (SHORT * detector.frame_ticks) == 0
    if healthy and (learning or calibrating) and block_ends and not counters["waiting"]:
        learn_limits(detector, calibrating)
    if healthy and learning:
        learn_waiting_frame(detector)
    return spike


@kernel(inline=True)
def push_row(detector: DetectorState, row: Array, seam: bool, healthy: bool) -> bool:
    """Take a raw row. Return whether it ends a frame."""
    for index in range(row.size):
        channel, filters, value = detector.channels[index], detector.filters[index], row[index]
        young = channel["age"] < channel["warm_up"]
        if healthy and value == value:
            channel["longest_gap"] = max(
                channel["longest_gap"], filters["gap"] * (channel["age"] > 0)
            )
            if young or value != filters["raw"]:
                channel["most_repeats"] = max(channel["most_repeats"], filters["repeats"])
        filters["ticks"] *= not seam
        push_sample(filters, value, detector.frame_ticks, healthy)
        if young and (filters["samples"] == 0 or 4 * filters["gap"] > 3 * channel["warm_up"]):
            channel["age"] = 0  # It is not missed until it has been here for long enough.
        else:
            channel["age"] += healthy
    detector.counters[0]["ticks"] += 1
    return detector.counters[0]["ticks"] % detector.frame_ticks == 0


@kernel(no_cpython_wrapper=True)
def detector_step(detector: DetectorState, row: Array, flags: int, report: Array) -> int:
    """Take a raw row, fill `report`, and return the context layer's spike: one a frame."""
    counters, calibrating, count = detector.counters[0], flags & CALIBRATING != 0, row.size
    learning = not flags & FROZEN and counters["frames"] < MATURE
    learning, spike = learning or counters["accepting"] > 0, SILENCE
    healthy = (learning or calibrating) and not counters["alarm"] and not counters["probation"]
    warm = False
    for channel in detector.channels:
        warm |= channel["age"] >= channel["warm_up"]
    if push_row(detector, row, flags & RESET != 0, healthy):
        spike = _step_frame(detector, learning, calibrating)
    worst, highest, surprise, most = 0.0, 0.0, 0.0, 1e6 if counters["alarm"] else 0.99
    for index in range(count):
        channel, filters = detector.channels[index], detector.filters[index]
        leeway = (channel["high"] - channel["low"]) / 4 + filters["roughness"] * (
            not counters["alarm"]
        )
        level = min(
            channel["high"] + leeway,
            max(channel["low"] - leeway, filters["latest"] - channel["error"]),
        )
        expected = (
            filters["centre"] + level * filters["unit"]
            if warm and not channel["command"]
            else filters["raw"]
        )
        report[PER_CHANNEL + index] = bounded(expected, LARGEST)
        report[PER_CHANNEL + count + index] = min(most, channel["novelty"])
        highest = max(highest, min(most, channel["novelty"]))
        surprise += detector.today[index]["surprise"]
        proven = channel["cause"] == STUCK or channel["cause"] == MISSING
        evidence = (
            _PROVEN
            if proven
            else min(_PROVEN / 10, detector.today[index]["suspicion"] + channel["novelty"] ** 2)
        )
        report[PER_CHANNEL + 2 * count + index] = evidence * (channel["novelty"] >= RELEASE)
        if channel["novelty"] >= worst and (proven or worst < _PROVEN):
            worst, report[CAUSE] = (
                _PROVEN if proven and channel["novelty"] >= 1 else channel["novelty"],
                channel["cause"],
            )
    # Short of a limit, the surprise of all channels together tells more than the worst one's.
    share = min(1.0, highest) ** 16
    report[NOVELTY] = share * highest + (1 - share) * surprise / (surprise + 2 * count) * warm
    status = Status.UNFAMILIAR if counters["unfamiliar"] else Status.NORMAL
    status = Status.BLIND if counters["unjudged"] > SHORT else status
    status = Status.ALARM if counters["alarm"] else status if warm else Status.WARMING_UP
    report[WINNER], report[DISTANCE], report[RECRUITED] = spike, counters["distance"], 0
    report[STATUS] = status.value
    return spike
