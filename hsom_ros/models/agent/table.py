"""Context nodes: each stands for one exact pattern of spikes, and holds a weight for each action.

They are the features of a linear value function, kept in a set-associative hash table. A full set
evicts the node with the fewest visits for its idle time, so the table never grows.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, aligned_zeros, within
from hsom_ros.core.hash_table import ABSENT, find_slot, first_slot

_WAYS = 8
_MOST_WEIGHTS = 2**22
_MOST_VISITS = 1000
_USAGE = np.dtype([("visits", within()), ("visited_at", within())])
_FINITE = within(-1e300, 1e300, float)


class ContextTable(NamedTuple):
    keys: Array  # 0 for a free node.
    usage: Array
    weights: Array  # One for each action, and last one that all share.
    updates: Array  # How often each weight was updated.


def new_table(nodes: int, actions: int) -> ContextTable:
    nodes = max(2**12, min(nodes, _MOST_WEIGHTS * max(1, nodes >> 17) // actions))
    nodes = 1 << (nodes.bit_length() - 1)
    return ContextTable(
        keys=aligned_zeros((nodes,), np.int64),
        usage=np.zeros(nodes, _USAGE),
        weights=np.zeros((nodes, actions), _FINITE),
        updates=np.zeros((nodes, actions), np.float32),
    )


@kernel(inline=True)
def visit(table: ContextTable, key: int, now: int, busy_since: int, learning: bool) -> int:
    """Return the node of `key`, recruited if need be, or ABSENT.

    A node visited since `busy_since` awaits an update, and is never evicted.
    """
    key |= 1  # 0 marks a free node.
    node = find_slot(table.keys, key, _WAYS)
    if not learning:
        return node
    if node == ABSENT:
        first, least = first_slot(table.keys, key, _WAYS), np.inf
        for slot in range(first, first + _WAYS):
            if table.keys[slot] == 0:
                node = slot
                break
            usage = table.usage[slot]
            usefulness = usage["visits"] / (1 + now - usage["visited_at"])
            if usage["visited_at"] < busy_since and usefulness < least:
                node, least = slot, usefulness
        if node == ABSENT:
            return ABSENT
        table.keys[node], table.usage[node]["visits"] = key, 0
        for action in range(table.weights.shape[1]):
            table.weights[node, action] = table.updates[node, action] = 0
    usage = table.usage[node]
    usage["visits"], usage["visited_at"] = min(usage["visits"] + 1, _MOST_VISITS), now
    return node
