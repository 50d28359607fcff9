"""Learns how high each gauge goes on a healthy signal, and sets its limit from the budget.

The logarithm of a gauge's peak over a block of ticks is taken to have a Gumbel tail. That says
how high it goes once in the budget's period, although far less than that has been seen.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.parts import records

# Peaks wait this many blocks before they are learned, so that a fault that builds up over
# several of them cannot lift the limit ahead of itself.
_WAITING_BLOCKS = 4
_LEAST_BLOCKS = 3
TUNE = [1.0, 0.03, 0.25, 2, 0.2, 32, 1.5, 0.01, 0.5, 4]


class Limits(NamedTuple):
    gauges: Array
    waiting: Array  # (blocks, gauges): a ring of peaks. 0 for none.
    counters: Array
    block: int
    rarity: float  # The logarithm of how many peaks, of all gauges, fall in the budget's period.
    longest_memory: float  # In blocks.
    k: Array


def new_limits(gauges: int, block: int, false_alarm_period: float) -> Limits:
    """`centre`, `tail` and `record` are logarithms. A `limit` of 0 is not known yet."""
    blocks = false_alarm_period / block
    return Limits(
        gauges=records(
            gauges, peak=0.0, blocks=0, centre=0.0, tail=0.0, record=-1e3, usual=0.0, limit=0.0
        ),
        waiting=np.zeros((_WAITING_BLOCKS, gauges)),
        counters=registers(ticks=0),
        block=block,
        rarity=math.log(max(2.0, blocks * gauges)),
        longest_memory=max(1000.0, 4 * blocks),
        k=np.array(TUNE, float),
    )


@kernel(inline=True)
def novelty_of(gauge: Array, value: float) -> float:
    """Return 0 at or below the gauge's usual peak, and 1 at its limit."""
    if gauge["limit"] == 0:
        return 0.0
    return min(1e6, max(0.0, value - gauge["usual"]) / (gauge["limit"] - gauge["usual"]))


@kernel(no_cpython_wrapper=True)
def learn_peak(limits: Limits, index: int, peak: float) -> None:
    gauge, level, k = limits.gauges[index], math.log(peak), limits.k
    gauge["blocks"] += 1
    blocks = min(gauge["blocks"], limits.longest_memory)
    # Later blocks weigh more, because the predictions behind a gauge get better.
    rate = 2 / (1 + blocks)
    excess = max(0.0, level - gauge["centre"]) if blocks > 1 else 0.0
    gauge["centre"] += rate * (level - gauge["centre"])
    gauge["tail"] += rate * (2 * excess - gauge["tail"])
    faded = gauge["record"] + (gauge["centre"] - gauge["record"]) * k[8] / (blocks + 8)
    gauge["record"] = max(level, faded if gauge["record"] > gauge["centre"] else level)
    if blocks >= _LEAST_BLOCKS:
        height = k[0] * limits.rarity * (gauge["tail"] + k[1])
        height = math.log(1 + height * k[3]) / k[3]
        height = max(height, gauge["record"] - gauge["centre"] + k[2])
        gauge["usual"] = math.exp(gauge["centre"])
        gauge["limit"] = math.exp(min(709.0, gauge["centre"] + height))


@kernel(inline=True)
def discard_peaks(limits: Limits) -> None:
    """Forget the peaks that are not learned yet: they led up to an alarm."""
    for index in range(limits.gauges.size):
        limits.gauges[index]["peak"] = 0
        for block in range(len(limits.waiting)):
            limits.waiting[block, index] = 0


@kernel(inline=True)
def end_healthy_tick(limits: Limits, at_once: bool) -> None:
    """Count a tick to learn from. At the end of a block, learn its peaks or queue them."""
    counters = limits.counters[0]
    counters["ticks"] += 1
    if counters["ticks"] % limits.block:
        return
    waiting = limits.waiting[counters["ticks"] // limits.block % len(limits.waiting)]
    for index in range(limits.gauges.size):
        peak = limits.gauges[index]["peak"]
        limits.gauges[index]["peak"] = 0
        if not at_once:
            peak, waiting[index] = waiting[index], peak
        if peak > 0:
            learn_peak(limits, index, peak)
