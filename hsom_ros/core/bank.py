"""Many small maps side by side, matched against all the windows of a recording at once.

Each learns as an ordinary `Map`, and fits one SIMD vector. `count_wins` finds the winners that
`match` would, but takes four windows a pass and lets several nodes win, so it has its own loop.
"""

from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import load, multiply_add, smallest, where_above
from hsom_ros.common.arrays import Array, aligned_zeros
from hsom_ros.core.som import Map, add_term, new_map

# The norm of a lane that holds no node, so that it never wins.
_NO_NODE = 1e30


class MapBank(NamedTuple):
    weights: Array  # (maps, entries, lanes)
    norms: Array  # (maps, lanes): each node's squared length, as of the last `update_norms`.
    shared: Map  # All but the weights: one map learns at a time.


class Windows(NamedTuple):
    """Entry k of the window at tick t is `signal[offsets[k] + t] * gains[t]`."""

    signal: Array
    offsets: Array
    gains: Array
    lengths: Array  # Each window's squared length.


def new_bank(maps: int, side: int, entries: int) -> MapBank:
    """Return square maps of zero weights. `side` is at most 4."""
    shared = new_map(side, side, entries, np.float32)
    weights = aligned_zeros((maps, *shared.weights.shape), np.float32)
    return MapBank(weights, aligned_zeros((maps, weights.shape[2]), np.float32), shared)


def update_norms(bank: MapBank) -> None:
    """Make the maps ready for `count_wins`, after their weights have changed."""
    np.einsum("men,men->mn", bank.weights, bank.weights, out=bank.norms)
    bank.norms[:, bank.shared.updates.size :] = _NO_NODE


@kernel(inline=True)
def bank_map(bank: MapBank, index: int) -> Map:
    """Return one map, for `match` and `learn`."""
    return Map(bank.weights[index], *bank.shared[1:])


# No distance is NaN, and saying so halves the cost of finding the smallest.
@kernel(inline=True, fastmath={"nnan", "nsz"})
def among_nearest(distances: Any, winners: int) -> Any:
    """Return 1 in the lanes of the `winners` nearest nodes, else 0. Tied nodes count as one."""
    limit = smallest(distances)
    for _ in range(winners - 1):
        limit = smallest(where_above(distances, limit, distances, _NO_NODE))
    return where_above(distances, limit, 0.0, 1.0)


@kernel(inline=True)
def _add_window(
    sums: Any, product: Any, norms: Any, windows: Windows, tick: int, winners: int
) -> Any:
    """Add one window to `sums`, given its dot `product` with each node: wins, least distances."""
    wins, nearest = sums
    distances = multiply_add(product, windows.gains[tick] * np.float32(-2), norms)
    wins = wins + among_nearest(distances, winners)
    distances = distances + windows.lengths[tick]
    return wins, where_above(nearest, distances, distances, nearest)


@kernel(inline=True)
def count_wins(
    bank: MapBank, index: int, windows: Windows, entries: int, ticks: int, stride: int, winners: int
) -> Any:
    """Match one map against the window at every `stride`-th of `ticks`.

    Return two sets of lanes: how often each node won, and the least squared distance that it had.
    """
    weights, norms, signal = bank.weights[index], load(bank.norms, (index, 0)), windows.signal
    zero = norms - norms
    sums = zero, zero + _NO_NODE
    for tick in range(0, ticks, 4 * stride):
        a, b = np.uint64(tick), np.uint64(min(tick + stride, ticks - 1))
        c = np.uint64(min(tick + 2 * stride, ticks - 1))
        d = np.uint64(min(tick + 3 * stride, ticks - 1))
        at_a = at_b = at_c = at_d = zero
        for entry in range(entries):
            weight, offset = load(weights, (entry, 0)), windows.offsets[entry]
            at_a = add_term(at_a, weight, signal[offset + a], True)
            at_b = add_term(at_b, weight, signal[offset + b], True)
            at_c = add_term(at_c, weight, signal[offset + c], True)
            at_d = add_term(at_d, weight, signal[offset + d], True)
        sums = _add_window(sums, at_a, norms, windows, a, winners)
        if tick + stride < ticks:
            sums = _add_window(sums, at_b, norms, windows, b, winners)
        if tick + 2 * stride < ticks:
            sums = _add_window(sums, at_c, norms, windows, c, winners)
        if tick + 3 * stride < ticks:
            sums = _add_window(sums, at_d, norms, windows, d, winners)
    return sums[0], where_above(sums[1], 0.0, sums[1], 0.0)
