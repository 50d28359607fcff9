"""The recent past of each channel, scaled: sharp near the present and blurred further back.

A channel's taps are a cascade of first-order low-pass filters, each slower than the one before. The
context pools the taps of all channels into a few numbers, so what reads it costs the same for any
robot. A tape of the same reach would need a slot for every sample.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, store
from hsom_ros.common.arrays import Array, aligned_zeros, registers
from hsom_ros.core.scaler import bounded, new_scales, push_scale

TAPS = 12
_EXACT_TAPS = 4
_CONTEXT = 24
# Keeps the taps of a channel that rests at zero from fading into denormal numbers, which are slow.
_TINY = 1e-30


class Window(NamedTuple):
    scales: Array
    taps: Array  # (channels, 1 + LANES). Column 0 feeds the chain; columns 1 to TAPS are the taps.
    rates: Array
    mixing: Array  # Channel c adds to group c % groups with this weight.
    pooled: Array  # Whether it does so yet.
    pool_edges: Array  # Entry k of a group is the mean of its taps from edge k to edge k + 1.
    gaps: Array  # For how many ticks each channel has been missing.
    counters: Array
    scratch_context: Array
    scratch_groups: Array
    scratch_growth: Array  # By what factor each unit changed on this tick. 0 if none did.
    scratch_restarted: Array  # Whether each scale started again on this tick.
    longest_bridge: int  # After a longer gap a channel's taps start afresh.


def _stage_widths(memory: int) -> Array:
    """Return delays that start at 1, then grow by a fixed factor, and add up to `memory`."""
    powers = np.maximum(0, np.arange(TAPS) - _EXACT_TAPS + 1)
    growths = np.geomspace(1, 5, 2000)
    return np.interp(memory, (growths[:, None] ** powers).sum(axis=1), growths) ** powers


def new_window(channels: int, pooled: int, memory: int, seed: int) -> Window:
    """The context pools the first `pooled` channels."""
    groups = min(pooled, _CONTEXT)
    pools = min(TAPS, _CONTEXT // groups)
    edges = np.round(np.linspace(0, 1, pools + 1) ** 2 * TAPS * pools / (pools + 1))
    edges[1] = 1  # However few the pools, the first is the newest sample, unblurred.
    group = np.arange(pooled) % groups
    signs = np.random.default_rng(seed).choice([-1.0, 1.0], pooled)
    rates = np.zeros(LANES)
    rates[:TAPS] = 1 / _stage_widths(memory)
    return Window(
        scales=new_scales(channels),
        taps=np.zeros((channels, 1 + LANES)),
        rates=rates,
        mixing=np.pad(signs / np.sqrt(np.bincount(group)[group]), (0, channels - pooled)),
        pooled=np.zeros(channels, np.uint8),
        pool_edges=np.maximum(edges, np.arange(pools + 1)).astype(np.int64),
        gaps=np.full(channels, memory, np.int64),
        counters=registers(rescaled=0),
        scratch_context=np.zeros(groups * pools),
        scratch_groups=aligned_zeros((groups, LANES), np.float64),
        scratch_growth=np.zeros(channels),
        scratch_restarted=np.zeros(channels, np.uint8),
        longest_bridge=memory // 4,
    )


@kernel(inline=True)
def _pool(window: Window) -> None:
    """Fill the context: signed sums of the channels in each group, averaged over runs of taps."""
    groups, edges = window.scratch_groups, window.pool_edges
    for group in range(len(groups)):
        total = load(window.rates, 0) * 0.0
        for channel in range(group, len(window.taps), len(groups)):
            weight = window.mixing[channel] * window.pooled[channel]
            total = multiply_add(load(window.taps, (channel, 1)), weight, total)
        store(groups, (group, 0), total)
    entry = 0
    for pool in range(edges.size - 1):
        first, end = np.uint64(edges[pool]), np.uint64(edges[pool + 1])
        share = 1 / (end - first)
        for group in range(len(groups)):
            pooled = 0.0
            for tap in range(first, end):
                pooled += groups[group, tap]
            window.scratch_context[entry] = pooled * share
            entry += 1


@kernel(callee_only=True)
def push_window(window: Window, row: Array, guesses: Array, learning: bool, seam: bool) -> None:
    """Take a raw row. A short gap is filled from `guesses` if there are any, or else held."""
    taps = window.taps
    window.counters[0]["rescaled"] = 0
    for channel in range(len(taps)):
        scale, value = window.scales[channel], row[channel]
        window.scratch_growth[channel] = window.scratch_restarted[channel] = 0
        afresh = seam
        if value == value:
            centre, unit = scale["centre"], scale["unit"]
            if push_scale(scale, value, learning):
                window.scratch_restarted[channel] = afresh = True
            if scale["unit"] != unit or scale["centre"] != centre:
                growth = min(1e12, max(1e-12, scale["unit"] / unit))
                shift = (centre - scale["centre"]) / scale["unit"]
                for tap in range(1, 1 + TAPS):
                    taps[channel, tap] = bounded(taps[channel, tap] / growth + shift, 1e6)
                window.scratch_growth[channel] = growth
                window.counters[0]["rescaled"] += window.pooled[channel] > 0
            if learning and scale["moves"]:
                window.pooled[channel] = window.mixing[channel] != 0
            afresh |= window.gaps[channel] > window.longest_bridge
            window.gaps[channel] = 0
            newest = scale["latest"]
        else:
            window.gaps[channel] += 1 + seam * window.longest_bridge
            newest = scale["latest"]
            if guesses.size and scale["seen"] and window.gaps[channel] <= window.longest_bridge:
                newest = bounded((guesses[channel] - scale["centre"]) / scale["unit"], 1e6)
        if afresh:
            store(taps, (channel, 1), newest)
        taps[channel, 0] = newest + _TINY
        stages = load(taps, (channel, 1))
        inflow = load(taps, (channel, 0)) - stages
        store(taps, (channel, 1), multiply_add(inflow, load(window.rates, 0), stages))
    _pool(window)
