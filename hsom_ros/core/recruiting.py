"""Adds, reuses, merges and rescales the nodes of a map that grows as its input needs."""

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.core.query import Query
from hsom_ros.core.som import Map, squared_length, write_weights

# A node that was merged away has these as its `last_won` and its first weight.
RETIRED, _FAR_AWAY = -(2**60), 1e15
_NEAR_ZERO = 1e-12


def place_nodes(som: Map, points: Array) -> None:
    """Give the map one node at each row of `points`, and no others."""
    weights, used = np.zeros((som.updates.size, len(som.weights))), len(points)
    weights[:used] = points
    write_weights(som, weights)
    som.counters["used"], som.updates[:used] = used, 1


@kernel(inline=True)
def nodes_in_use(som: Map) -> int:
    return som.counters[0]["used"]


@kernel(inline=True)
def free_all_nodes(som: Map) -> None:
    som.counters[0]["used"] = 0


@kernel(inline=True)
def note_win(som: Map, node: int) -> None:
    """Record that `node` is not idle."""
    som.counters[0]["matches"] += 1
    som.last_won[node] = som.counters[0]["matches"]


@kernel(inline=True)
def recruit(som: Map, query: Query, count: int, reuse_after: int) -> int:
    """Copy the query into a free node, or else into the longest idle, and return that node.

    A node is idle once others have won `reuse_after` times since it did; never, if that is
    negative. Returns -1 if no node can be had. Entries that are not listed become zero.
    """
    counters = som.counters[0]
    node = counters["used"]
    if node < som.updates.size:
        counters["used"] += 1
    elif reuse_after < 0:
        return -1
    else:
        node = 0
        for other in range(som.last_won.size):
            if som.last_won[other] < som.last_won[node]:
                node = other
        if counters["matches"] - som.last_won[node] < reuse_after:
            return -1
    for entry in range(som.weights.shape[0]):
        som.weights[entry, node] = 0
    for k in range(count):
        som.weights[query.entries[k], node] = query.values[k]
    som.scales[node] = 1
    som.norms[node] = squared_length(query, count)
    som.distances[node] = 0
    som.updates[node] = 1
    return node


@kernel(inline=True)
def _squared_distance(som: Map, node: int, other: int) -> float:
    distance = 0.0
    for entry in range(som.weights.shape[0]):
        distance += (som.weights[entry, node] - som.weights[entry, other]) ** 2
    return distance


@kernel(inline=True)
def recruit_over_redundant(som: Map, query: Query, count: int) -> int:
    """Like `recruit`, but a full dense map gives up the less used of its two nearest nodes."""
    chosen, least = 0, np.inf
    if nodes_in_use(som) == som.updates.size:
        for node in range(som.updates.size):
            for other in range(node):
                distance = _squared_distance(som, node, other)
                if distance < least:
                    chosen = node if som.updates[node] < som.updates[other] else other
                    least = distance
        som.last_won[chosen] = -1
    node = recruit(som, query, count, 0)
    som.last_won[node] = som.counters[0]["matches"]
    return node


@kernel(inline=True)
def convert_entry(som: Map, entry: int, old: float, gain: float, shift: float, new: float) -> None:
    """Follow an input that was `old * x`, and becomes `new * (gain * x + shift)`."""
    for node in range(som.weights.shape[1]):
        som.weights[entry, node] = (som.weights[entry, node] / old * gain + shift) * new


@kernel(inline=True)
def rescale_entry(som: Map, entry: int, factor: float, limit: float) -> None:
    """Multiply one entry of a dense map's nodes by `factor`, clipped to within `limit` of zero."""
    for node in range(som.counters[0]["used"]):
        weight = som.weights[entry, node]
        # A weight that stands for zero stops just short of it, and must not be magnified.
        if som.last_won[node] != RETIRED and abs(weight) > _NEAR_ZERO:
            som.weights[entry, node] = min(max(weight * factor, -limit), limit)


@kernel(inline=True)
def merge_nodes(som: Map, winner: int, other: int, radius: float) -> None:
    """If two nodes of a dense map are within `radius`, retire the one with fewer updates.

    A retired node never wins, and is the first that `recruit` reuses.
    """
    if other == winner:
        return
    if _squared_distance(som, winner, other) < radius * radius:
        node = other if som.updates[other] <= som.updates[winner] else winner
        som.weights[0, node], som.last_won[node] = _FAR_AWAY, RETIRED
