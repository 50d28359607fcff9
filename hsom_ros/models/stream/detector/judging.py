"""One tick of the detector: residuals, statistics, limits, and then an alarm or none."""

import math

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import FROZEN, RESET, SILENCE
from hsom_ros.models.stream.detector import constants as tuned
from hsom_ros.models.stream.detector.context import match_frame, offset_from_node
from hsom_ros.models.stream.detector.during_alarm import (
    begin_alarm,
    detect_recovery,
    look_for_further_fault,
)
from hsom_ros.models.stream.detector.familiarity import (
    caution_factor,
    detect_new_behaviour,
    is_idle,
    nonstationarity,
    track_map_distance,
)
from hsom_ros.models.stream.detector.features import (
    FEATURES,
    SLOPE,
    push_sample,
    significant_error,
    vibration_of,
    write_features,
)
from hsom_ros.models.stream.detector.learning import learn_limits, learn_waiting_frame
from hsom_ros.models.stream.detector.limits import step_hysteresis
from hsom_ros.models.stream.detector.local_models import TARGETS, find_residuals, solve_stalest
from hsom_ros.models.stream.detector.report import write_report
from hsom_ros.models.stream.detector.scoring import check_dead_channel, score_channel, set_limits
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.detector.statistics import JUMP, SPIKE, measure

CALIBRATING = 1 << 16
"""A flag for `fit`: take these samples for healthy, and learn only limits from them."""


@kernel(inline=True)
def push_row(detector: DetectorState, row: Array, seam: bool, healthy: bool) -> bool:
    """Take a raw row. If it ends a frame, write that and return True."""
    counters = detector.counters[0]
    counters["ticks"] += 1
    ends = counters["ticks"] % detector.frame_ticks == 0
    for index in range(row.size):
        channel, filters, value = detector.channels[index], detector.filters[index], row[index]
        young = channel["age"] < channel["warm_up"]
        if healthy and value == value and channel["age"]:
            channel["longest_gap"] = max(channel["longest_gap"], filters["gap"])
            if young:
                seen = min(filters["gap"], 4 * filters["usual_gap"] + detector.frame_ticks)
                filters["usual_gap"] += (seen - filters["usual_gap"]) / min(filters["samples"], 10)
            if young or value != filters["raw"]:
                channel["most_repeats"] = max(channel["most_repeats"], filters["repeats"])
        push_sample(filters, value, detector.frame_ticks, healthy, seam)
        # A channel that is absent for most of its warm-up starts it again.
        absent = young and (filters["samples"] == 0 or 4 * filters["gap"] > 3 * channel["warm_up"])
        channel["age"] = 0 if absent else channel["age"] + healthy
        if ends:
            write_features(filters, detector.frame_ticks, detector.scratch_frame[channel["at"] :])
    return ends


@kernel(inline=True)
def _frame_weight(detector: DetectorState, node: int) -> float:
    """Weigh a frame down by the recent time in its node: a long stay is one observation."""
    for other in range(detector.dwell.size):
        detector.dwell[other] *= 1 - 1 / tuned.LONG
    detector.dwell[node] += detector.dwell.size > 1
    return 1 / (1 + (detector.dwell[node] / tuned.SHORT) ** 2)


@kernel(inline=True)
def _measure_channels(detector: DetectorState, nodes: Array) -> bool:
    """Find each channel's residuals and update its statistics. Return whether any was judged."""
    frame, found, counters = detector.scratch_frame, detector.scratch_found, detector.counters[0]
    find_residuals(detector.models, nodes, frame, found)
    weight, judged, received = _frame_weight(detector, nodes[0]), False, 1.0
    for filters in detector.filters:  # Fewer samples leave more noise in a frame.
        received = min(received, filters["received"] if filters["since_seam"] else 1.0)
    for index in range(detector.channels.size):
        channel, filters = detector.channels[index], detector.filters[index]
        at, target = channel["at"], channel["at"] // FEATURES * TARGETS
        statistics, channel["error"] = detector.statistics[index], 0.0
        statistics[SPIKE]["value"] = statistics[JUMP]["value"] = 0
        if found[1, target] == 0 or channel["command"]:
            continue
        known = frame[at] == frame[at]
        channel["error"] = (frame[at] if known else filters["latest"]) - found[0, target]
        judged |= known
        channel["unjudged"] = 0 if known or not channel["age"] else channel["unjudged"] + 1
        if not known or counters["suppressed"] or not filters["floor"]:
            continue
        spread = found[1, target] / math.sqrt(received)
        level = significant_error(filters, channel["error"]), found[0, target], spread
        vibration = frame[at + 1] - found[0, target + 1], found[0, target + 1], found[1, target + 1]
        if vibration[2] == 0 or vibration[0] != vibration[0]:
            vibration = 0.0, vibration_of(filters), 1.0
        measure(
            statistics,
            detector.today[index],
            filters,
            level + vibration,
            offset_from_node(detector.context, at + SLOPE),
            weight,
            channel["novelty"],
            counters["alarm"] > 0,
        )
    return judged


@kernel(inline=True)
def _drop_evidence(detector: DetectorState, suppressed: bool) -> None:
    """Clear the peaks that are not learned yet and, if `suppressed`, the values.

    A suppressed spike keeps its peak: no local model can learn to expect it, so the limit must.
    """
    for statistics in detector.statistics:
        for kind in range(statistics.size):
            statistics[kind]["peak"] *= suppressed and kind == SPIKE
            statistics[kind]["value"] *= not suppressed


@kernel(inline=True)
def _decide(
    detector: DetectorState, strict: bool, frozen: bool, new: bool, may_suppress: bool
) -> bool:
    """Raise, hold or end the alarm. Return whether this frame may be learned."""
    counters, unsteady = detector.counters[0], nonstationarity(detector)
    usual_caution = 1.0 if strict else caution_factor(detector, detector.map_distance[0], unsteady)
    worst = raw = lasting = 0.0
    dead = False
    for index in range(detector.channels.size):
        channel = detector.channels[index]
        channel["blamed"] = max(0, channel["blamed"] - 1)
        if counters["alarm"] and channel["novelty"] >= 1:  # Caution no longer applies to it.
            channel["blamed"] = tuned.LONG
        caution = usual_caution
        if channel["joined"]:  # It has seen less of the robot's work than the others.
            caution = caution_factor(detector, detector.statistics[index, JUMP], unsteady)
        own, slow = score_channel(detector, index, caution, strict, frozen)
        if counters["waiting"] and channel["pending"] > channel["novelty"]:
            channel["novelty"], channel["cause"] = channel["pending"], channel["pending_cause"]
        channel["pending"] = channel["novelty"] * (channel["novelty"] >= 1)
        channel["pending_cause"] = channel["cause"]
        dead |= check_dead_channel(detector, index)
        worst, raw, lasting = max(worst, channel["novelty"]), max(raw, own), max(lasting, slow)

    # An alarm that new behaviour might explain waits, to see how many channels are involved.
    undecided = worst >= 1 and not dead and not counters["alarm"]
    waits = undecided and (may_suppress or not strict)
    counters["waiting"] = counters["waiting"] + 1 if waits else 0
    counters["suppressed"] = max(0, counters["suppressed"] - 1)
    if 0 < counters["waiting"] <= tuned.CONFIRM:
        worst = 0.0
    elif may_suppress and not dead and (undecided or counters["suppressed"]):
        counters["suppressed"], counters["waiting"], worst = tuned.SHORT, 0, 0.0
        _drop_evidence(detector, True)

    stood, counters["alarm"] = counters["alarm"], step_hysteresis(detector.hold[0], worst)
    if counters["alarm"] and not stood:
        begin_alarm(detector)
    elif counters["alarm"]:
        look_for_further_fault(detector)
    # A limit that was passed, but for the caution, makes the frame unfamiliar.
    discounted = raw >= 1 and worst < tuned.RELEASE and not counters["waiting"]
    unfamiliar = new or discounted or counters["suppressed"] > 0
    counters["unfamiliar"] = tuned.SHORT if unfamiliar else max(0, counters["unfamiliar"] - 1)
    counters["hold_off"] = max(counters["hold_off"] - (not counters["alarm"]), 0)
    if counters["suppressed"] and not strict:
        counters["familiar"] = 0
    if counters["alarm"]:
        _drop_evidence(detector, False)
    if counters["alarm"] or lasting > tuned.RELEASE:
        counters["queued"] = 0
        return False
    return not counters["hold_off"]


@kernel(callee_only=True)
def _step_frame(detector: DetectorState, learning: bool, frozen: bool, calibrating: bool) -> int:
    """Judge a frame, and learn from it. Return the context layer's spike."""
    counters, context = detector.counters[0], detector.context
    # A strict model alarms on unfamiliar work too. That takes a long time with nothing new.
    strict = frozen or counters["familiar"] > detector.period * tuned.SHORT
    nodes = context.scratch_nodes[: match_frame(context, detector.scratch_frame, FROZEN)]
    latest = context.layer.latest[0]
    spike, counters["distance"] = latest["spike"], latest["distance"]
    new = may_suppress = judged = False
    if nodes.size:
        if learning:
            solve_stalest(detector.models, nodes[0])
        healthy = (learning or calibrating) and not counters["alarm"]
        new, may_suppress = detect_new_behaviour(detector, strict, healthy)
        judged = _measure_channels(detector, nodes)
        if counters["alarm"]:
            detect_recovery(detector, nodes)
        track_map_distance(detector, healthy and not counters["accepting"])
    counters["unjudged"] = 0 if judged else counters["unjudged"] + 1
    counters["limits_left"] -= 1
    if counters["limits_left"] <= 0:
        set_limits(detector, frozen)
    for index in range(detector.channels.size * calibrating):
        score_channel(detector, index, 1e30, strict, frozen)
    healthy = calibrating or _decide(detector, strict, frozen, new, may_suppress)
    counters["accepting"] = 0
    for index, filters in enumerate(detector.filters):
        filters["peak"] = 0
        counters["accepting"] |= detector.channels[index]["relearning"] > 0 < filters["since_seam"]
    idle = is_idle(counters)
    block_ends = counters["ticks"] % (tuned.SHORT * detector.frame_ticks) == 0
    if healthy and (learning or calibrating) and block_ends and not (idle or counters["waiting"]):
        learn_limits(detector, calibrating)
    if healthy and learning and (block_ends or not idle):
        learn_waiting_frame(detector)
    return spike


@kernel(callee_only=True)
def detector_step(detector: DetectorState, row: Array, flags: int, report: Array) -> int:
    """Take a raw row, fill `report`, and return the context layer's spike: one a frame."""
    counters, calibrating = detector.counters[0], flags & CALIBRATING != 0
    spike, warm = SILENCE, False
    frozen = flags & FROZEN != 0 or counters["motion"] >= tuned.MATURE
    learning = not frozen or counters["accepting"] > 0
    healthy = (learning or calibrating) and not counters["alarm"] and not counters["hold_off"]
    for channel in detector.channels:
        warm |= channel["age"] >= channel["warm_up"]
    if push_row(detector, row, flags & RESET != 0, healthy):
        spike = _step_frame(detector, learning, frozen, calibrating)
    write_report(detector, spike, warm, report)
    return spike
