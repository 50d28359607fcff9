"""The inhibition circuit, which decides on each tick whether the winner fires."""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import MOST_COUNTED, Array, ranged, registers, within
from hsom_ros.core.flags import SILENCE

_LONG_AGO = MOST_COUNTED


class Gate(NamedTuple):
    # The count of silent ticks at each node's last spike, so that no age needs an increment.
    fired_at: Array
    counters: Array  # "since": the ticks since any node fired. "silent": all ticks with no spike.
    period: float
    threshold: float


def new_gate(nodes: int, period: float, threshold: float) -> Gate:
    counters = registers(since=ranged(_LONG_AGO), silent=ranged(0))
    return Gate(np.zeros(nodes, within()), counters, float(period), float(threshold))


def ages(gate: Gate) -> Array:
    """Return, for each node, one more than the silent ticks since it fired."""
    return gate.counters[0]["silent"] - gate.fired_at + 1


@kernel(inline=True)
def clear_gate(gate: Gate) -> None:
    gate.counters[0]["since"] = _LONG_AGO
    gate.counters[0]["silent"] = 0
    for node in range(gate.fired_at.size):
        gate.fired_at[node] = 0


@kernel(inline=True)
def pass_gate(gate: Gate, winner: int, distance: float) -> int:
    """Return `winner` if a spike is overdue, or if it matches well and has rested; else -1.

    A node rests only in the ticks in which no node fires.
    """
    counters = gate.counters[0]
    rested = counters["silent"] - gate.fired_at[winner] + 1 >= gate.period
    if counters["since"] >= gate.period or (distance <= gate.threshold and rested):
        counters["since"] = 1
        gate.fired_at[winner] = counters["silent"]
        return winner
    counters["since"] += 1
    counters["silent"] += 1
    return SILENCE
