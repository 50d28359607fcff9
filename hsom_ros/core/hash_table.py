"""Lookup in a set-associative hash table, which has a fixed size.

A key may stand only in the `ways` slots of one set. The table's size and `ways` are powers of two.
Each table evicts by its own rule: the phase table by frequency, and the agent's by frequency and
recency, sparing the slots that await an update.
"""

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array

ABSENT = -1


@kernel(inline=True)
def mix(key: int, part: int) -> int:
    """Return the hash of a pattern that has one more part."""
    bits = (np.uint64(key) + np.uint64(part + 2)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0xD6E8FEB86659FD93)
    return np.int64(bits ^ (bits >> np.uint64(32)))  # type: ignore[return-value]


@kernel(inline=True)
def first_slot(keys: Array, key: int, ways: int) -> int:
    """Return where the set of `key` begins."""
    return key & (keys.size - ways)


@kernel(inline=True)
def find_slot(keys: Array, key: int, ways: int) -> int:
    """Return the slot that holds `key`, or ABSENT."""
    first = first_slot(keys, key, ways)
    for slot in range(first, first + ways):
        if keys[slot] == key:
            return slot
    return ABSENT
