"""Faults of order: familiar shapes in a sequence that is far from all that are trusted.

The sequence layer recruits nodes for a fault as for anything new, and nothing can tell it to stop.
So only nodes that have outlived a spell without an alarm are trusted.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, registers
from hsom_ros.models.stream.config import Spans
from hsom_ros.models.stream.detector.constants import RELEASE
from hsom_ros.models.stream.detector.limits import (
    learn_peak,
    limit_of,
    new_hysteresis,
    new_statistics,
    step_hysteresis,
)
from hsom_ros.models.stream.layers import DISTANCES, NEW_SEQUENCE, RECRUITED, UNUSED, WINNER

NEVER = 2**62
_WARM_UP_SPANS = 10
FADING_SPANS = 3  # What the layer's memory takes to empty.
_FEW_SHAPES = 3  # Noise alone makes so many new ones in a span.


class OrderCheck(NamedTuple):
    trusted_from: Array  # For each node, a value of the counter `healthy_ticks`.
    statistic: Array
    hold: Array
    counters: Array
    span: int
    warm_up: int
    period: float


def new_order_check(nodes: int, spans: Spans) -> OrderCheck:
    """`unarmed` and `fading` count down the ticks of the warm-up, and after a disturbance."""
    span = spans.sequence_memory
    warm_up = max(spans.warm_up, _WARM_UP_SPANS * span)
    amounts = dict.fromkeys(["rescalings", "novelty", "highest", "new_shapes", "usual_shapes"], 0.0)
    counters = registers(healthy_ticks=0, unarmed=warm_up, fading=0, **amounts)
    period = spans.false_alarm_period / span
    return OrderCheck(
        np.full(nodes, NEVER),
        new_statistics(1),
        new_hysteresis(1.0),
        counters,
        span,
        warm_up,
        period,
    )


@kernel(inline=True)
def check_order(
    order: OrderCheck,
    report: Array,
    rescalings: float,
    new_shape: bool,
    suspect: bool,
    learning: bool,
    calibrating: bool,
) -> bool:
    """Judge the distance to the nearest trusted node, and return whether an alarm stands.

    It sets the counter `novelty`, and `highest` to the alarm's largest distance. The order is not
    judged after a spell of new shapes, or one in which a channel was `suspect`.

    It also learns, in healthy ticks while `learning` or `calibrating`: a node is trusted a span
    after it wins, and each span's peak distance goes into the NEW_SEQUENCE limit. `calibrating`
    raises no alarm. `rescalings` counts the changes of the inputs' scales, and `hold["left"]` the
    ticks for which the alarm still stands.
    """
    counters, statistic, hold = order.counters[0], order.statistic[0], order.hold[0]
    if rescalings != counters["rescalings"]:  # The shapes below have new meanings.
        counters["rescalings"], counters["unarmed"], hold["left"] = rescalings, order.warm_up, 0
    # Leaky counts of new shapes. A suspect channel drives the first far above what is allowed.
    recent, usual = counters["new_shapes"], counters["usual_shapes"]
    allowed, follows = _FEW_SHAPES + 2 * usual, (learning or calibrating) and not suspect
    counters["new_shapes"] += new_shape + (4 * allowed * suspect - recent) / order.span
    counters["usual_shapes"] += follows * (recent - usual) / (2 * order.span)
    disturbed = recent > allowed
    if disturbed and hold["left"] <= 0:
        counters["fading"], statistic["peak"] = FADING_SPANS * order.span, 0.0
        # Meanwhile the layers learn the disturbance, and will need time to learn the rest again.
        counters["unarmed"] = min(order.warm_up, counters["unarmed"] + _WARM_UP_SPANS * learning)
    counters["fading"] = max(0, counters["fading"] - 1)
    healthy = (learning or calibrating) and hold["left"] <= 0 and not (disturbed or suspect)
    counters["healthy_ticks"] += healthy
    counters["unarmed"] = max(0, counters["unarmed"] - healthy)
    winner, now = int(report[WINNER]), counters["healthy_ticks"]
    if healthy and now % order.span == 0 and statistic["peak"] > 0:
        learn_peak(statistic, NEW_SEQUENCE, order.period)
    if winner < 0:
        return hold["left"] > 0
    if report[RECRUITED]:
        order.trusted_from[winner] = NEVER
    nearest = UNUSED
    for node in range(order.trusted_from.size):
        if order.trusted_from[node] <= now:
            nearest = min(nearest, report[DISTANCES + node])
        elif hold["left"] > 0:
            order.trusted_from[node] = NEVER
    if healthy and order.trusted_from[winner] == NEVER:
        order.trusted_from[winner] = now + order.span
    distance = nearest if nearest < UNUSED and not counters["fading"] else 0.0
    armed = not counters["unarmed"] and not calibrating and (hold["left"] > 0 or not suspect)
    limit = limit_of(statistic, NEW_SEQUENCE, 1.0) * statistic["margin"]
    counters["novelty"] = armed * distance / limit
    alarm = step_hysteresis(hold, counters["novelty"])
    counters["highest"] = max(counters["highest"], distance) * alarm
    # Early peaks come from an untrained layer, and one near the limit may be a fault's start.
    if 2 * counters["unarmed"] <= order.warm_up and counters["novelty"] < RELEASE:
        statistic["peak"] = max(statistic["peak"], distance)
    statistic["peak"] *= not alarm
    return alarm
