"""What the policy remembers of the open episode: recent symbols, actions and running averages.

A symbol is the first layer's best-matching unit. These lists are hashed, not matched by a map, and
most move on by decision, not by step, so they are not the core's tapes.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers

NONE = -1
TINY = 1e-290
"""Added to a running mean, so that it never decays into denormal numbers, which are slow."""

LAGS = 64
SIGNALS = 5
"""A real channel's value, its change, and its averages over 4, 16 and 64 steps."""

_MOST_SEEN = 16
_MOST_SIGNALS = 48
_SIGNAL = np.dtype([("value", "f8"), ("mean", "f8"), ("variance", "f8")])


class EpisodeMemory(NamedTuple):
    steps: Array  # The symbol of each of the last steps, at its step number modulo LAGS.
    symbols: Array  # The symbol at each decision, newest first.
    actions: Array  # The action that led to each.
    first_seen: Array  # Distinct symbols, in order of first sight.
    last_seen: Array  # Distinct symbols, the most recent first.
    won_at: Array  # The step on which each symbol last won. Silence is the last entry.
    signals: Array  # (real channels, SIGNALS or fewer)
    real_channels: Array
    counters: Array


def new_memory(symbols: int, discrete: Array, remember: bool) -> EpisodeMemory:
    real = np.flatnonzero(~discrete)[:_MOST_SIGNALS]
    signals = min(SIGNALS if remember else 1, _MOST_SIGNALS // max(1, len(real)))
    return EpisodeMemory(
        steps=np.full(LAGS, NONE, np.int64),
        symbols=np.full(5, NONE, np.int64),
        actions=np.full(6, NONE, np.int64),
        first_seen=np.full(_MOST_SEEN, NONE, np.int64),
        last_seen=np.full(5, NONE, np.int64),
        won_at=np.full(symbols + 1, NONE, np.int64),
        signals=np.zeros((len(real), signals), _SIGNAL),
        real_channels=real.astype(np.int64),
        counters=registers(
            step=ranged(0),
            began=ranged(0),
            seen=ranged(0, 0, _MOST_SEEN),
            last_symbol=0,
            updates=ranged(0),
            rewarded=NONE,  # The last action that was rewarded.
            smooth_at=0,  # The last step on which a real channel moved smoothly.
        ),
    )


@kernel(inline=True)
def _clear(items: Array) -> None:
    for slot in range(items.size):
        items[slot] = NONE


@kernel(inline=True)
def push(items: Array, item: int) -> None:
    """Put `item` first, and drop the last."""
    for slot in range(items.size - 1, 0, -1):
        items[slot] = items[slot - 1]
    items[0] = item


@kernel(inline=True)
def note_symbol(memory: EpisodeMemory, symbol: int, starts: bool, learning: bool) -> int:
    """Count a step. Return the steps since `symbol` last won, or 0 if not in this episode."""
    counters = memory.counters[0]
    counters["step"] += 1
    step = counters["step"]
    if starts:
        counters["began"], counters["seen"], counters["rewarded"] = step, 0, NONE
        _clear(memory.symbols)
        _clear(memory.actions)
        _clear(memory.last_seen)
    if learning:
        counters["last_symbol"] = max(counters["last_symbol"], symbol)
    memory.steps[step % LAGS] = carried = symbol
    for slot in range(memory.last_seen.size):  # Move to front.
        memory.last_seen[slot], carried = carried, memory.last_seen[slot]
        if carried == symbol:
            break
    won_at, memory.won_at[symbol] = memory.won_at[symbol], step
    if won_at >= counters["began"]:
        return step - won_at
    if counters["seen"] < memory.first_seen.size:
        memory.first_seen[counters["seen"]] = symbol
        counters["seen"] += 1
    return 0


@kernel(inline=True)
def note_signals(memory: EpisodeMemory, row: Array, starts: bool, learning: bool) -> None:
    """Update each real channel's SIGNALS, and their running means and variances."""
    memory.counters[0]["updates"] += learning
    rate = max(1e-4, 1 / max(1, memory.counters[0]["updates"]))
    for c in range(memory.real_channels.size):
        value, before = row[memory.real_channels[c]], memory.signals[c, 0]["value"]
        for j in range(memory.signals.shape[1]):
            signal = memory.signals[c, j]
            if j == 0:
                signal["value"] = value
            elif j == 1:
                signal["value"] = 0.0 if starts else value - before
            elif starts:
                signal["value"] = memory.signals[c, 0]["mean"] if rate < 1 else value
            else:  # The small term keeps an average that decays to zero from going denormal.
                signal["value"] += (value - signal["value"] + 1e-120) / (1 << (2 * j - 2))
            if learning:
                signal["mean"] += rate * (signal["value"] - signal["mean"] + 1e-120)
                gap = signal["value"] - signal["mean"]
                signal["variance"] += rate * (gap * gap + 1e-200 - signal["variance"])
        signals = memory.signals[c]
        # Noise changes by more than it deviates, and whole numbers are told apart exactly.
        noise = signals.size > 1 and signals[1]["variance"] >= signals[0]["variance"]
        if not noise and value != np.floor(value):
            memory.counters[0]["smooth_at"] = memory.counters[0]["step"]


@kernel(inline=True)
def level(memory: EpisodeMemory, channel: int, index: int) -> int:
    """Tile coding: return which of ten bands, each 2/3 of a deviation wide, a signal is in."""
    signal = memory.signals[channel, index]
    deviations = (signal["value"] - signal["mean"]) / math.sqrt(signal["variance"] + 1e-200)
    return math.floor(1.5 * min(3.0, max(-3.0, deviations)))
