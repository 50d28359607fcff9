"""Learns how high each gauge goes on a healthy signal, and sets its limit from the budget.

The logarithm of a gauge's peak over a block of ticks is taken to have a Gumbel tail. That says
how high it goes once in the budget's period, although far less than that has been seen.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.models.stream.parts import records

# Peaks wait this many blocks before they are learned, so that a fault that builds up over
# several of them cannot lift the limit ahead of itself.
_WAITING_BLOCKS = 4
_LEAST_BLOCKS = 3
# So many blocks halve a gauge's doubt.
_DOUBT_BLOCKS = 100
# A limit stays this far, as a logarithm, above the highest healthy peak.
_MARGIN = 0.15


class Limits(NamedTuple):
    gauges: Array
    waiting: Array  # (blocks, gauges): a ring of peaks. 0 for none.
    counters: Array
    block: int
    rarity: float  # The logarithm of how many peaks, of all gauges, fall in the budget's period.
    longest_memory: float  # In blocks.


def new_limits(doubts: Array, block: int, false_alarm_period: float) -> Limits:
    """A gauge's doubt is how much heavier than seen its tail is taken to be, until much is seen.

    `centre` is a logarithm, and `tail` and `record` are heights above it.
    A `limit` of 0 is not known yet.
    """
    blocks = false_alarm_period / block
    gauges = records(
        len(doubts),
        doubt=0.0,
        peak=0.0,
        blocks=0,
        centre=0.0,
        tail=0.0,
        record=0.0,
        usual=0.0,
        limit=0.0,
    )
    gauges["doubt"] = doubts
    return Limits(
        gauges=gauges,
        waiting=np.zeros((_WAITING_BLOCKS, len(doubts))),
        counters=registers(ticks=0),
        block=block,
        rarity=math.log(max(2.0, blocks * len(doubts))),
        longest_memory=max(1000.0, 4 * blocks),
    )


def drop_peaks(limits: Limits) -> None:
    """Forget the peaks that have not been learned yet."""
    limits.gauges["peak"] = limits.waiting[:] = 0


@kernel(inline=True)
def novelty_of(gauge: Any, value: float, tolerance: float) -> float:
    """Return 0 up to the gauge's usual peak, and 1 at its limit, at least `tolerance` higher."""
    if gauge["limit"] == 0 or value <= gauge["usual"]:
        return 0.0
    return min(1e6, (value - gauge["usual"]) / max(gauge["limit"] - gauge["usual"], tolerance))


@kernel(no_cpython_wrapper=True)
def _learn_peak(limits: Limits, index: int, peak: float) -> None:
    gauge, level = limits.gauges[index], math.log(peak)
    gauge["blocks"] += 1
    blocks = min(gauge["blocks"], limits.longest_memory)
    # Later blocks weigh more, because the predictions behind a gauge get better.
    rate = 2 / (1 + blocks)
    excess = max(0.0, level - gauge["centre"]) if blocks > 1 else 0.0
    gauge["centre"] += rate * (level - gauge["centre"])
    gauge["tail"] += rate * (1.6 * excess - gauge["tail"])  # The scale of a Gumbel, from above.
    gauge["record"] = max(excess, gauge["record"] * (1 - 0.2 / (blocks + 8)))
    if blocks >= _LEAST_BLOCKS:
        tail = gauge["tail"] + gauge["doubt"] * _DOUBT_BLOCKS / (_DOUBT_BLOCKS + blocks)
        height = max(limits.rarity * tail, gauge["record"] + _MARGIN)
        gauge["usual"] = math.exp(gauge["centre"])
        gauge["limit"] = math.exp(min(709.0, gauge["centre"] + height))


@kernel(inline=True)
def end_block(limits: Limits, at_once: bool) -> None:
    """Count a healthy tick. If it ends a block, learn the block's peaks or queue them."""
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
            _learn_peak(limits, index, peak)


@kernel(inline=True)
def end_alarm_peaks(limits: Limits, excused: bool) -> None:
    """Drop the peaks of an alarm and its run-up. An `excused` one lifts the limits a step."""
    for index in range(limits.gauges.size):
        gauge = limits.gauges[index]
        if excused and gauge["peak"] > 0 and gauge["limit"] > 0:
            _learn_peak(limits, index, min(gauge["peak"], 1.5 * gauge["limit"]))
        gauge["peak"] = 0
        for block in range(len(limits.waiting)):
            limits.waiting[block, index] = 0
