"""Novelty of the order of things, from the sequence layer's report.

The layer recruits nodes for a fault as for anything new, and nothing can tell it to stop. So only
nodes that have outlived a spell without an alarm count as familiar.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.baseline import RELEASE
from hsom_ros.models.stream.config import Spans
from hsom_ros.models.stream.layers import DISTANCES, RECRUITED, UNUSED, WINNER
from hsom_ros.models.stream.limits import novelty_of

_NEVER = 2**62
_WARM_UP_SPANS = 10
_FADING_SPANS = 3
# A drifting channel slowly hands its shapes to other nodes, which moves the memory about this far.
_TOLERANCE = 0.3


class Familiarity(NamedTuple):
    trusted_from: Array  # For each node, a value of the counter `healthy_ticks`.
    counters: Array
    span: int
    warm_up: int


def new_familiarity(nodes: int, spans: Spans) -> Familiarity:
    return Familiarity(
        trusted_from=np.full(nodes, _NEVER),
        counters=registers(
            healthy_ticks=0,
            age=0,
            rescalings=0.0,
            novelty=0.0,
            raised=0,
            fault_ticks=0,
            fault_lessons=0,
            muted=0,
        ),
        span=spans.sequence_memory,
        warm_up=max(spans.warm_up, _WARM_UP_SPANS * spans.sequence_memory),
    )


@kernel(inline=True)
def follow_channel_fault(familiarity: Familiarity, fault: bool, learning: bool) -> None:
    """Keep a channel's long fault from passing for a wrong order once it is over.

    It lingers in the layer's memory. If the layers learned it, their nodes have also moved.
    """
    counters = familiarity.counters[0]
    counters["muted"] = max(0, counters["muted"] - 1)
    if not fault:
        if counters["fault_ticks"] > familiarity.span:
            counters["novelty"] = counters["raised"] = 0
            counters["muted"] = _FADING_SPANS * familiarity.span
        if counters["fault_lessons"] > familiarity.span:
            counters["age"] = 0
        counters["fault_ticks"] = counters["fault_lessons"] = 0
    elif counters["fault_ticks"] or not counters["raised"]:  # A wrong order that came first stands.
        counters["fault_ticks"] += 1
        counters["fault_lessons"] += learning


@kernel(inline=True)
def watch_sequence(
    familiarity: Familiarity, gauge: Array, report: Array, rescalings: float, healthy: bool
) -> float:
    """Return the novelty of the layer's memory: its distance from the nearest familiar node."""
    counters, trusted_from = familiarity.counters[0], familiarity.trusted_from
    if rescalings != counters["rescalings"]:  # The shapes below have new meanings.
        counters["rescalings"] = rescalings
        counters["age"] = counters["novelty"] = counters["raised"] = 0
        gauge["blocks"] = gauge["limit"] = 0
    counters["healthy_ticks"] += healthy
    counters["age"] += healthy
    winner, now = int(report[WINNER]), counters["healthy_ticks"]
    if winner < 0:
        return counters["novelty"]

    if report[RECRUITED]:
        trusted_from[winner] = _NEVER
    if counters["muted"]:
        return 0.0
    nearest = UNUSED
    for node in range(trusted_from.size):
        if trusted_from[node] <= now:
            nearest = min(nearest, report[DISTANCES + node])
        elif not healthy:
            trusted_from[node] = _NEVER
    if healthy and trusted_from[winner] == _NEVER:
        trusted_from[winner] = now + familiarity.span
    if nearest == UNUSED:
        return counters["novelty"]

    distance = math.sqrt(nearest + 1)
    if healthy and 2 * counters["age"] > familiarity.warm_up:
        gauge["peak"] = max(gauge["peak"], distance)
    if counters["age"] >= familiarity.warm_up:
        counters["novelty"] = novelty_of(gauge, distance, _TOLERANCE)
        counters["raised"] = counters["novelty"] >= (RELEASE if counters["raised"] else 1.0)
    return counters["novelty"]
