"""Matching two ticks of a recording in one pass over the weights. Results do not change.

A large dense map is limited by memory bandwidth, so the second tick is nearly free. Each sum keeps
the order that `match` has, and nodes that learn in between are measured again.

A small map of many inputs moves nearly all its nodes in each update, so there it is the update that
shares its pass with the next tick's match.
"""

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, store
from hsom_ros.common.arrays import Array, aligned_zeros
from hsom_ros.core.flags import FROZEN, QUIET, RESET, SKIP
from hsom_ros.core.som import add_term
from hsom_ros.core.tick import LayerState

# Smaller maps stay in the processor's own cache, and gain nothing.
_LEAST_BYTES = 2**19
_LEAST_INPUTS = 64


def new_pairing(layer: LayerState) -> tuple[Array, Array]:
    """Return room for both ticks' inputs and the second's distances; none if pairing cannot pay."""
    som = layer.som
    pays = som.weights[: som.matched].nbytes >= _LEAST_BYTES
    if som.sparse or not layer.tape.length or layer.recruit_distance >= 0 or not pays:
        return som.distances[:0], som.distances[:0]
    window = np.zeros(som.matched + layer.tape.channels, som.weights.dtype)
    return window, aligned_zeros(som.distances.shape, som.weights.dtype)


@kernel(inline=True)
def match_pair(layer: LayerState, rows: Array, flags: Array, window: Array, later: Array) -> bool:
    """Find the distances for `rows[0]` and, in `later`, for `rows[1]`. Return whether it could."""
    if window.size == 0 or len(rows) < 2 or rows.shape[1] == 0:
        return False
    if (flags[0] | flags[1]) & (RESET | QUIET | SKIP):
        return False
    som, history, channels = layer.som, layer.tape.history, layer.tape.channels
    kept = history[history.size - som.matched + channels :]
    for i in range(kept.size):
        window[i] = kept[i]
    for i in range(channels):
        window[kept.size + i], window[som.matched + i] = rows[0, i], rows[1, i]
    if _any_missing(window):
        return False

    weights, sooner = som.weights, som.distances
    for node in range(0, sooner.size, LANES):
        store(sooner, node, 0.0)
        store(later, node, 0.0)
    whole = som.matched - som.matched % 4
    for entry in range(0, whole, 4):
        now, then = _four(window[entry:]), _four(window[entry + channels :])
        for node in range(0, sooner.size, LANES):
            first, second = load(sooner, node), load(later, node)
            for step in range(4):
                weight = load(weights, (entry + step, node))
                first = add_term(first, weight, now[step], False)
                second = add_term(second, weight, then[step], False)
            store(sooner, node, first)
            store(later, node, second)
    for entry in range(whole, som.matched):
        for node in range(0, sooner.size, LANES):
            weight = load(weights, (entry, node))
            store(sooner, node, add_term(load(sooner, node), weight, window[entry], False))
            store(later, node, add_term(load(later, node), weight, window[entry + channels], False))
    som.ahead[0]["measured"] = 1
    som.ahead[0]["moved_first"] = som.ahead[0]["moved_end"] = 0
    return True


@kernel(inline=True)
def use_later(layer: LayerState, later: Array) -> None:
    """Hand the second tick's distances to the map."""
    for node in range(0, later.size, LANES):
        store(layer.som.distances, node, load(later, node))
    layer.som.ahead[0]["measured"] = 1


@kernel(inline=True)
def offer_next_input(layer: LayerState, rows: Array, flags: Array) -> None:
    """Give `rows[1]` to the update for `rows[0]`, to match in the same pass, where that pays."""
    som, ahead, inputs = layer.som, layer.som.ahead[0], rows.shape[1]
    ahead["has_upcoming"] = 0
    suits = som.distances.size == 2 * LANES and som.upcoming.size == inputs >= _LEAST_INPUTS
    # Only a tape of one slot shows the map its input unchanged.
    if not (suits and layer.tape.length == 1) or layer.recruit_distance >= 0 or len(rows) < 2:
        return
    if not flags[0] & FROZEN and not flags[1] & (QUIET | SKIP):
        for i in range(inputs):
            som.upcoming[i] = rows[1, i]
        ahead["has_upcoming"] = not _any_missing(som.upcoming)


@kernel(inline=True)
def _any_missing(window: Array) -> bool:
    missing = False
    for i in range(window.size):
        missing |= window[i] != window[i]
    return missing


@kernel(inline=True)
def _four(values: Array) -> tuple[float, float, float, float]:
    return values[0], values[1], values[2], values[3]
