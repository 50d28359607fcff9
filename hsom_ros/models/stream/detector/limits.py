"""The calibrator, which every statistic passes through: block maxima, extrapolated to the budget.

A record that stands far above the typical peak means a heavy tail. So does the limit stand above
the record, the more so the less time has been seen.
"""

import math
from typing import Any

from hsom_ros.core.arrays import Array
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.detector.constants import DF, LONG, MARGIN, RARITY, RELEASE, SHORT
from hsom_ros.models.stream.parts import records


def new_statistics(count: int) -> Array:
    """`peak` is not learned yet. Of the two records, `newer` replaces `older` at `turnover`."""
    heights = dict.fromkeys(
        ["value", "peak", "newer", "older", "typical", "margin", "suspect"], 0.0
    )
    return records(count, **heights, blocks=0, turnover=0)


@kernel(no_cpython_wrapper=True)
def learn_peak(statistic: Any, floor: float, period: float) -> None:
    """End a healthy block. `period` is the time that the budget gives one alarm, in blocks."""
    statistic["blocks"] += 1
    blocks, peak = statistic["blocks"], math.hypot(statistic["peak"], floor)
    if blocks > statistic["turnover"]:  # A young model's errors say little of what it has become.
        statistic["older"], statistic["newer"] = statistic["newer"], 0.0
        statistic["turnover"] = blocks + blocks // 2
    statistic["newer"], statistic["peak"] = max(statistic["newer"], statistic["peak"]), 0.0
    statistic["typical"] += (math.log(peak) - statistic["typical"]) / (0.75 + blocks / 4)
    record = math.hypot(max(statistic["newer"], statistic["older"]), floor)
    reach = max(0.0, math.log(RARITY * period / blocks)) / math.log(blocks + 1)
    tail = max(0.0, math.log(record) - statistic["typical"]) + 1 / blocks
    statistic["margin"] = MARGIN * math.exp(min(20.0, reach * tail))


@kernel(inline=True)
def limit_of(statistic: Any, floor: float, widening: float) -> float:
    if statistic["blocks"] == 0:
        return 1e30
    record = widening * max(statistic["newer"], statistic["older"])
    return statistic["margin"] * math.sqrt(record**2 + (floor * max(1.0, widening / DF)) ** 2)


def new_holds(count: int) -> Array:
    """An alarm stands while `left` is positive. Below 0, it counts the frames since the last."""
    return records(count, left=-LONG, span=SHORT)


@kernel(inline=True)
def hold_alarm(hold: Any, novelty: float) -> bool:
    """The hysteresis. An alarm that comes back soon is held for longer, as one and not many."""
    if novelty >= (RELEASE if hold["left"] > 0 else 1.0):
        if hold["left"] <= 0:
            hold["span"] = LONG if hold["left"] > -LONG else SHORT
        hold["left"] = hold["span"]
    else:
        hold["left"] = max(-LONG, hold["left"] - 1)
    return hold["left"] > 0
