"""The self-organising map: match and learn. `recruiting.py` adds and removes its nodes.

Weights are stored entry by entry, with all nodes side by side, so every loop runs across nodes.
A dense map compares them with the query directly. A sparse map serves queries that are mostly
zero, and touches only the rest: node i stands for `scales[i] * weights[:, i]`, so shrinking it
is one multiplication, and its squared length is kept in `norms[i]`.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import (
    LANES,
    first_equal,
    load,
    multiply_add,
    padded,
    row_width,
    smallest,
    store,
    where_above,
)
from hsom_ros.common.arrays import Array, aligned_zeros, ranged, registers, within
from hsom_ros.core.query import Query

INITIAL_WEIGHT = 0.1  # Random first weights lie from 0 to this.
# Below this a scale is multiplied into its weights, before they can overflow.
_SMALLEST_SCALE = 1e-20
# Weights stop short of zero by this much. Nearer, their squares are denormal, and slow.
_TINY = 1e-17


class Map(NamedTuple):
    weights: Array  # (entries, nodes and padding)
    scales: Array
    norms: Array
    distances: Array  # Squared, from the last match. Infinite for a node that is not in use.
    step_sizes: Array  # Scratch: how far each node moves in this update.
    falloff: Array  # Scratch: the neighbourhood along one side of the grid.
    updates: Array  # How often each node was the centre of an update.
    last_won: Array  # The value of `matches` when each node last won.
    counters: Array
    ahead: Array  # Scratch for `pairing`: whether `distances` is filled, and what moved since.
    upcoming: Array  # Scratch for `pairing`: the next tick's query, if `ahead` says so.
    rows: int
    columns: int
    matched: int  # Only the entries before this one are ever matched.
    sparse: bool
    least_step_size: float  # A smaller one is lost in rounding, so it is not applied.


def new_map(
    rows: int,
    columns: int,
    entries: int,
    dtype: DTypeLike,
    *,
    matched: int | None = None,
    sparse: bool = False,
    empty: bool = False,
) -> Map:
    """Return a map of zero weights. An `empty` one uses no node until it recruits."""
    nodes = rows * columns
    used = 0 if empty else nodes
    scales, norms, distances, step_sizes = aligned_zeros((4, padded(nodes)), dtype)
    scales[:] = 1
    return Map(
        weights=aligned_zeros((entries, row_width(nodes)), dtype),
        scales=scales,
        norms=norms,
        distances=distances,
        step_sizes=step_sizes,
        falloff=np.zeros(max(rows, columns)),
        updates=np.zeros(nodes, within()),
        last_won=np.zeros(nodes, within()),
        counters=registers(used=ranged(used, used, nodes), matches=ranged(0), updates=ranged(0)),
        ahead=registers(measured=0, moved_first=0, moved_end=0, has_upcoming=0),
        upcoming=np.zeros(0 if sparse else entries, dtype),
        rows=rows,
        columns=columns,
        matched=entries if matched is None else matched,
        sparse=sparse,
        least_step_size=float(np.finfo(dtype).eps) * 4,
    )


def map_arrays(som: Map) -> dict[str, Array]:
    """Return live views of all that changes, without padding, under their saved names."""
    nodes = som.rows * som.columns
    return {
        "map.weights": som.weights[:, :nodes],
        "map.scales": som.scales[:nodes],
        "map.norms": som.norms[:nodes],
        "map.updates": som.updates,
        "map.last_won": som.last_won,
        "map.counters": som.counters,
    }


def read_weights(som: Map) -> Array:
    """Return a copy of the weights, as (nodes, entries)."""
    nodes = som.rows * som.columns
    return (som.weights[:, :nodes] * som.scales[:nodes]).T


def write_weights(som: Map, weights: Array) -> None:
    """Replace the weights by those given as (nodes, entries)."""
    nodes = som.rows * som.columns
    som.weights[:, :nodes] = weights.T
    som.scales[:] = 1
    matched = som.weights[: som.matched, :nodes]
    som.norms[:nodes] = np.einsum("en,en->n", matched, matched, dtype=np.float64)


@kernel(inline=True)
def weight_of(som: Map, entry: int, node: int) -> float:
    """Return one weight of a dense map."""
    return som.weights[entry, node]


@kernel(inline=True)
def add_term(total: Any, weights: Any, value: float, sparse: bool) -> Any:
    """Add one entry's product (sparse) or squared gap (dense) to the lanes of `total`."""
    if sparse:
        return multiply_add(weights, value, total)
    gap = weights - value
    return multiply_add(gap, gap, total)


@kernel(inline=True)
def _sum_terms(
    weights: Array, query: Query, count: int, totals: Array, first: int, end: int, sparse: bool
) -> None:
    """Sum the terms over the query, for nodes first..end."""
    entries, values = query
    if end - first <= LANES:  # A small map's totals never leave the registers.
        total = load(weights, (0, first)) * 0.0
        for k in range(count):
            total = add_term(total, load(weights, (entries[k], first)), values[k], sparse)
        store(totals, first, total)
        return
    if end - first <= 2 * LANES:
        total = second = load(weights, (0, first)) * 0.0
        for k in range(count):
            total = add_term(total, load(weights, (entries[k], first)), values[k], sparse)
            second = add_term(second, load(weights, (entries[k], first + LANES)), values[k], sparse)
        store(totals, first, total)
        store(totals, first + LANES, second)
        return
    for node in range(first, end, LANES):
        store(totals, node, 0.0)
    # Four entries a pass: the totals then cross the cache a quarter as often.
    whole = count - count % 4
    for k in range(0, whole, 4):
        a, b, c, d = entries[k], entries[k + 1], entries[k + 2], entries[k + 3]
        at_a, at_b, at_c, at_d = values[k], values[k + 1], values[k + 2], values[k + 3]
        for node in range(first, end, LANES):
            total = add_term(load(totals, node), load(weights, (a, node)), at_a, sparse)
            total = add_term(total, load(weights, (b, node)), at_b, sparse)
            total = add_term(total, load(weights, (c, node)), at_c, sparse)
            store(totals, node, add_term(total, load(weights, (d, node)), at_d, sparse))
    for k in range(whole, count):
        a, at_a = entries[k], values[k]
        for node in range(first, end, LANES):
            store(
                totals, node, add_term(load(totals, node), load(weights, (a, node)), at_a, sparse)
            )


@kernel(inline=True)
def squared_length(query: Query, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += query.values[k] * query.values[k]
    return total


@kernel(inline=True)
def match(som: Map, query: Query, count: int) -> int:
    """Fill `distances` and return the best-matching unit, which is the nearest node.

    A tie goes to the lowest node. If none is in use, the result is -1.
    """
    used = som.counters[0]["used"]
    distances = som.distances
    if used == 0:
        return -1
    if som.sparse:
        _sum_terms(som.weights, query, count, distances, 0, used, True)
        length = squared_length(query, count)
        for node in range(0, used, LANES):
            product = load(distances, node) * load(som.scales, node)
            distance = multiply_add(product, -2.0, load(som.norms, node) + length)
            store(distances, node, where_above(distance, 0.0, distance, 0.0))
    else:
        ahead = som.ahead[0]
        first, end = (ahead["moved_first"], ahead["moved_end"]) if ahead["measured"] else (0, used)
        ahead["measured"] = 0
        if first < end:
            _sum_terms(som.weights, query, count, distances, first, end, False)
    for node in range(used, distances.size):
        distances[node] = np.inf
    nearest = load(distances, 0)
    for node in range(LANES, used, LANES):
        other = load(distances, node)
        nearest = where_above(nearest, other, other, nearest)
    least = smallest(nearest)
    for node in range(0, used, LANES):
        lane = first_equal(load(distances, node), least)
        if lane < LANES:
            return min(node + lane, used - 1)  # Only weights that are NaN let padding win.
    return 0


@kernel(inline=True)
def truncated_distances(
    som: Map, vector: Array, caps: Array, width: int, apart: int, distances: Array
) -> None:
    """Fill `distances` with a dense map's squared distances, capped so that no outlier decides.

    Each `width` entries of `vector` add at most their one of `caps`. The entry at place `apart`
    among them is capped by itself, at a quarter of that. NaN is missing.
    """
    for first in range(0, som.counters[0]["used"], LANES):
        total = load(som.weights, (0, first)) * 0.0
        for group in range(caps.size):
            term, cap = total * 0.0, caps[group]
            for entry in range(width * group, width * (group + 1)):
                if vector[entry] == vector[entry]:
                    gap = load(som.weights, (entry, first)) - vector[entry]
                    square = gap * gap
                    if entry % width == apart:
                        total = total + where_above(square, cap / 4, cap / 4, square)
                    else:
                        term = term + square
            total = total + where_above(term, cap, cap, term)
        store(distances, first, total)


@kernel(inline=True)
def _fill_step_sizes(som: Map, centre: int, width: float, rate: float) -> tuple[int, int]:
    """Fill `step_sizes` with a Gaussian around `centre`. Return the range of nodes in reach."""
    falloff = som.falloff
    # exp(-d^2 / 2w^2) for d = 0, 1, 2... from one exponential.
    ratio = math.exp(-0.5 / (width * width))
    ratio_step = ratio * ratio
    falloff[0] = 1.0
    reach = 0
    while reach + 1 < falloff.size and rate * falloff[reach] * ratio > som.least_step_size:
        falloff[reach + 1] = falloff[reach] * ratio
        ratio *= ratio_step
        reach += 1
    centre_row, centre_column = divmod(centre, som.columns)
    top, bottom = max(0, centre_row - reach), min(som.rows, centre_row + reach + 1)
    left, right = max(0, centre_column - reach), min(som.columns, centre_column + reach + 1)
    first = (top * som.columns + left) // LANES * LANES
    end = (bottom - 1) * som.columns + right
    for node in range(first, end, LANES):
        store(som.step_sizes, node, 0.0)
    for row in range(top, bottom):
        row_step_size = rate * falloff[abs(row - centre_row)]
        for column in range(left, right):
            som.step_sizes[row * som.columns + column] = (
                row_step_size * falloff[abs(column - centre_column)]
            )
    return first, end


@kernel(inline=True)
def _target(query: Query, k: int) -> float:
    return query.values[k] + query.values.dtype.type(_TINY)


@kernel(inline=True)
def _move_lanes(weights: Array, at: tuple[int, int], step_size: Any, target: float) -> Any:
    weight = load(weights, at)
    moved = multiply_add(step_size, target - weight, weight)
    store(weights, at, moved)
    return moved


@kernel(inline=True)
def _move_dense(som: Map, query: Query, count: int, first: int, end: int) -> None:
    for k in range(count):
        entry, target = query.entries[k], _target(query, k)
        for node in range(first, end, LANES):
            _move_lanes(som.weights, (entry, node), load(som.step_sizes, node), target)


@kernel(inline=True)
def _move_and_measure(som: Map, query: Query, first: int, end: int) -> None:
    """Update a map of two SIMD vectors, and find its distances to `upcoming` in the same pass."""
    weights = som.weights
    low_step_size = load(som.step_sizes, 0) * (first == 0)
    high_step_size = load(som.step_sizes, LANES) * (end > LANES)
    low = high = low_step_size * 0.0
    for entry in range(som.upcoming.size):
        target, value = _target(query, entry), som.upcoming[entry]
        low = add_term(low, _move_lanes(weights, (entry, 0), low_step_size, target), value, False)
        high = add_term(
            high, _move_lanes(weights, (entry, LANES), high_step_size, target), value, False
        )
    store(som.distances, 0, low)
    store(som.distances, LANES, high)


@kernel(inline=True)
def _fold_scales(som: Map, first: int) -> None:
    """Multiply the scales of one group of lanes into its weights."""
    scale = load(som.scales, first)
    for entry in range(som.weights.shape[0]):
        weight = load(som.weights, (entry, first)) * scale
        weight = where_above(weight * weight, _TINY * _TINY, weight, 0.0)
        store(som.weights, (entry, first), weight)
    store(som.scales, first, 1.0)


@kernel(inline=True)
def _move_sparse(som: Map, query: Query, count: int, first: int, end: int) -> None:
    """Shrink each node through its scale, add the listed entries, and keep its norm up to date."""
    matched = count
    while matched > 0 and query.entries[matched - 1] >= som.matched:
        matched -= 1
    length = squared_length(query, matched)
    for node in range(first, end, LANES):
        step_size, scale = load(som.step_sizes, node), load(som.scales, node)
        keep = 1.0 - step_size
        product = step_size * 0.0
        for k in range(matched):
            weight = load(som.weights, (query.entries[k], node))
            product = multiply_add(weight, query.values[k], product)
        added = step_size * multiply_add(keep * 2.0, product * scale, step_size * length)
        store(som.norms, node, multiply_add(keep * keep, load(som.norms, node), added))
        store(som.scales, node, scale * keep)
        if smallest(scale * keep) < _SMALLEST_SCALE:
            _fold_scales(som, node)
        store(som.step_sizes, node, step_size / load(som.scales, node))
    for k in range(count):
        entry, target = query.entries[k], query.values[k]
        for node in range(first, end, LANES):
            moved = multiply_add(
                load(som.step_sizes, node), target, load(som.weights, (entry, node))
            )
            store(som.weights, (entry, node), moved)


@kernel(inline=True)
def learn(som: Map, query: Query, count: int, centre: int, width: float, rate: float) -> None:
    """Kohonen's update: move `centre` by `rate` toward the query, and its neighbours less.

    Nothing moves if `width` or `rate` is 0. A sparse query lists its matched entries first.
    """
    if width <= 0 or rate <= 0:
        return
    first, end = _fill_step_sizes(som, centre, width, rate)
    ahead = som.ahead[0]
    if som.sparse:
        _move_sparse(som, query, count, first, end)
    elif ahead["has_upcoming"] and count == som.upcoming.size:
        _move_and_measure(som, query, first, end)
        ahead["measured"], ahead["moved_first"], ahead["moved_end"] = 1, 0, 0
    else:
        _move_dense(som, query, count, first, end)
        ahead["moved_first"], ahead["moved_end"] = first, end
    som.updates[centre] += 1
    som.counters[0]["updates"] += 1
