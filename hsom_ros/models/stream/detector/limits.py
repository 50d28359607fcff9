"""The calibrator and the hysteresis, which every statistic passes through.

A limit is extrapolated from block maxima. The further the record, which is the highest of them,
stands above the typical one, and the less time has been seen, the further the limit stands above
the record.
"""

import math
from typing import Any

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, records
from hsom_ros.models.stream.detector import constants as tuned

WIDEST = 20  # The logarithm of the widest margin.


def new_statistics(count: int) -> Array:
    """`peak` is the maximum of `value` in this block, and is not learned yet.

    `newer` and `older` are records, and one replaces the other when `blocks` passes `turnover`.
    `typical` is the mean log peak, and `tail` the log record less that. `margin` widens the limit
    for the time not seen yet. `suspect` is the value in an alarm that a restart ended.
    """
    sizes = ["value", "peak", "newer", "older", "typical", "tail", "suspect"]
    return records(count, **dict.fromkeys(sizes, 0.0), margin=1.0, limit=1.0, blocks=0, turnover=0)


def new_hysteresis(frame_seconds: float) -> Array:
    """An alarm stands while `left` is positive. Below 0, it counts the frames since the last.

    Where frames are slow, fewer of them make the same time.
    """
    pace = min(1.0, 2 * tuned.FRAME_SECONDS / frame_seconds)
    short, long = (max(3, round(pace * span)) for span in (tuned.SHORT, tuned.LONG))
    return records(1, left=-long, span=short, short=short, long=long)


@kernel(inline=True)
def record_of(statistic: Any) -> float:
    return max(statistic["newer"], statistic["older"])


@kernel(inline=True)
def forget_records(statistic: Any) -> None:
    statistic["newer"] = statistic["older"] = statistic["blocks"] = statistic["turnover"] = 0


@kernel(inline=True)
def extrapolation(wanted: float, blocks: int) -> float:
    """Return how far `wanted` blocks lie beyond the `blocks` seen, as a ratio of logarithms."""
    return max(0.0, math.log(wanted / blocks)) / math.log(blocks + 1)


@kernel(callee_only=True)
def learn_peak(statistic: Any, floor: float, period: float) -> None:
    """Learn a healthy block's maximum. `period` is the blocks between allowed false alarms."""
    blocks = statistic["blocks"] = statistic["blocks"] + 1
    if statistic["turnover"] < blocks < tuned.DAY:  # A young model's errors are soon outdated.
        statistic["older"], statistic["newer"] = statistic["newer"], 0.0
        statistic["turnover"] = blocks + blocks // 2
    peak, statistic["peak"] = statistic["peak"], 0.0
    statistic["newer"] = max(statistic["newer"], peak)
    typical = math.log(math.hypot(peak, floor))
    statistic["typical"] += (typical - statistic["typical"]) / (0.75 + blocks / 4)
    tail = max(0.0, math.log(math.hypot(record_of(statistic), floor)) - statistic["typical"])
    reach = extrapolation(tuned.RARITY * period, blocks)
    statistic["tail"], statistic["margin"] = (
        tail,
        math.exp(min(WIDEST, reach * (tail + 1 / blocks))),
    )


@kernel(inline=True)
def limit_of(statistic: Any, floor: float, margin: float) -> float:
    """Add the record, times `margin`, in quadrature to `floor`, which noise alone would give."""
    if statistic["blocks"] == 0:
        return 1e30
    return tuned.MARGIN * math.sqrt((margin * record_of(statistic)) ** 2 + floor**2)


@kernel(inline=True)
def step_hysteresis(hold: Any, novelty: float) -> bool:
    """Return whether an alarm stands. One that comes back soon is held longer, to count as one."""
    if novelty >= (tuned.RELEASE if hold["left"] > 0 else 1.0):
        if hold["left"] <= 0:
            hold["span"] = hold["long"] if hold["left"] > -hold["long"] else hold["short"]
        hold["left"] = hold["span"]
    else:
        hold["left"] = max(-hold["long"], hold["left"] - 1)
    return hold["left"] > 0
