"""The hashed binary features of a decision, its contexts, and their shares of an update."""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, within
from hsom_ros.core.flags import SILENCE
from hsom_ros.core.hash_table import ABSENT, mix
from hsom_ros.models.agent.memory import LAGS, EpisodeMemory, level
from hsom_ros.models.agent.table import ContextTable, visit

MOST_CONTEXTS = 176
SYMBOL, PRESENT, PAST = -2, -1, 0
"""The role of a context. A positive role is the lag of the symbol that it stands for."""

# Saved keys depend on these numbers, so a new family takes a new one.
(
    _SYMBOL,
    _FINE,
    _CHANNEL,
    _LEVEL,
    _HOLD,
    _OUTCOME,
    _HISTORY,
    _ACTIONS,
    _LAG,
    _SEEN,
    _FIRST_SEEN,
    _LAST_SEEN,
    _REWARDED,
) = (family << 40 for family in range(1, 14))

_NEAR_LAGS = 8
# With more symbols than this, a far lag would need more data than a run gives.
_FEW_SYMBOLS = 16
_MOST_CHANNELS = 16
# A longer pattern is recruited once the one that it extends has been visited this often.
_FAMILIAR = 16
# Shares of an update, where most contexts have 1. Lags are many, and few of them matter.
_ORDER_SHARE, _NEAR_LAG_SHARE, _FAR_LAG_SHARE = 2.0, 0.3, 0.05


def context_type(nodes: int = 1) -> np.dtype[np.void]:
    node, role = within(0, nodes - 1, np.int32), within(SYMBOL, LAGS - 1, np.int32)
    return np.dtype([("node", node), ("role", role), ("share", "f8")])


class Patterns(NamedTuple):
    """Scratch: the patterns of one decision."""

    keys: Array
    extends: Array  # Whether each is the one before it, made longer.
    contexts: Array


def new_patterns() -> Patterns:
    kinds = np.int64, np.bool_, context_type()
    return Patterns(*(np.zeros(MOST_CONTEXTS, kind) for kind in kinds))


@kernel(inline=True)
def _add(
    patterns: Patterns, n: int, key: int, extends: bool, role: int = PAST, share: float = 1.0
) -> int:
    patterns.keys[n], patterns.extends[n] = key, extends
    patterns.contexts[n]["role"], patterns.contexts[n]["share"] = role, share
    return n + 1


@kernel(callee_only=True)
def list_present_patterns(
    patterns: Patterns, memory: EpisodeMemory, spikes: Array, row: Array, low: Array
) -> int:
    """List the patterns of the present observation, and return how many there are."""
    n = _add(patterns, 0, mix(_SYMBOL, spikes[0]), False, SYMBOL)
    for layer in range(1, spikes.size):
        if spikes[layer] != SILENCE:
            n = _add(patterns, n, mix(_FINE + (layer << 32), spikes[layer]), False, PRESENT)
    last = n + _MOST_CHANNELS
    for c in range(row.size if row.size > 1 else 0):
        if low[c] > -np.inf and n < last:
            n = _add(patterns, n, mix(mix(_CHANNEL, c), int(row[c] - low[c])), False, PRESENT)
    for c in range(memory.signals.shape[0]):
        for j in range(memory.signals.shape[1]):
            key = mix(_LEVEL + (c << 16) + (j << 8), level(memory, c, j))
            n = _add(patterns, n, key, False, PRESENT)
    return n


@kernel(callee_only=True)
def list_past_patterns(
    patterns: Patterns, n: int, memory: EpisodeMemory, spikes: Array, held_steps: int, reward: float
) -> int:
    """Append to the first `n` patterns those that use memory, and return the new count."""
    counters, symbol, action = memory.counters[0], spikes[0], memory.actions[0]
    for layer in range(1, spikes.size):
        if spikes[layer] != SILENCE:
            n = _add(patterns, n, mix(mix(_FINE + (layer << 32), spikes[layer]), action), False)
    doublings = 0
    while held_steps >> doublings:
        doublings += 1
    hold = (action << 8) + doublings
    n = _add(patterns, n, mix(mix(_HOLD, hold), symbol), False)
    n = _add(patterns, n, mix(mix(_OUTCOME, hold), int(np.sign(reward))), False)
    n = _add(patterns, n, mix(_REWARDED, counters["rewarded"]), False)

    key = mix(_HISTORY, symbol)
    for j in range(1, memory.symbols.size):
        key = mix(mix(key, memory.symbols[j]), memory.actions[j - 1])
        n = _add(patterns, n, key, j > 1)
    key = _ACTIONS
    for j in range(memory.actions.size):
        key = mix(key, memory.actions[j])
        n = _add(patterns, n, key, j > 0)
    key = mix(_FIRST_SEEN, symbol)
    for j in range(min(4, counters["seen"])):
        key = mix(key, memory.first_seen[j])
        n = _add(patterns, n, key, j > 0, PAST, _ORDER_SHARE)
    key = mix(_LAST_SEEN, symbol)
    for j in range(1, memory.last_seen.size):
        key = mix(key, memory.last_seen[j])
        n = _add(patterns, n, key, j > 1, PAST, _ORDER_SHARE)

    key, share = mix(_SEEN, symbol), min(1.0, 3 / max(1, counters["seen"]))
    for j in range(counters["seen"]):
        n = _add(patterns, n, mix(key, memory.first_seen[j]), False, PAST, share)
    longest = LAGS - 1 if counters["last_symbol"] < _FEW_SYMBOLS else _NEAR_LAGS
    for lag in range(1, 1 + min(longest, counters["step"] - counters["began"])):
        key = mix(_LAG + (lag << 32), memory.steps[(counters["step"] - lag) % LAGS])
        share = _NEAR_LAG_SHARE if lag <= _NEAR_LAGS else _FAR_LAG_SHARE
        n = _add(patterns, n, key, False, lag, share)
    return n


@kernel(callee_only=True)
def activate(
    table: ContextTable,
    patterns: Patterns,
    n: int,
    active: Array,
    now: int,
    since: int,
    learning: bool,
) -> int:
    """Fill `active` with those of the first `n` patterns that have a node, and count them."""
    size, node = 0, ABSENT
    for k in range(n):
        if patterns.extends[k] and (node == ABSENT or table.usage[node]["visits"] <= _FAMILIAR):
            node = ABSENT
            continue
        node = visit(table, patterns.keys[k], now, since, learning)
        if node != ABSENT:
            active[size] = patterns.contexts[k]
            active[size]["node"] = node
            size += 1
    return size
