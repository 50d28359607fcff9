"""The phase table: which input followed each state of the layers.

A layer's state is the node that fired last and the ticks since then. One layer's state can recur
within a long cycle, so the table also knows two finer contexts: the states of all layers together,
and those with the top layer's three spikes before. For each context it keeps the mean and variance
of the next input. To predict, contexts are weighted by their squared precision, so one that fixes
the place in the cycle decides. For one-hot input the means are the frequencies of the symbols.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.state_pointer import dereference
from hsom_ros.common.arrays import Array, ranged, registers, within
from hsom_ros.core.config import LayerConfig
from hsom_ros.core.flags import SILENCE
from hsom_ros.core.hash_table import ABSENT, find_slot, first_slot

# Older visits fade: a node's meaning drifts while its map learns.
_VISITS_KEPT = 12
_OVERALL_VISITS_KEPT = 1000
# A prior: each context starts with this many visits that varied as much as the whole signal.
_PRIOR_VISITS = 0.3
# The rows in each set of the hash table.
_WAYS = 4
_ROWS_FOR_EACH_STATE = 16
_MOST_CELLS = 2**21
_JOINT_CONTEXTS = 2
_EARLIER_SPIKES = 3
_VISITS, _MEAN, _VARIANCE = range(3)
_AGE_UNIT = 2**20  # A state is age * this + node + 1, or 0 before the first spike.


class PhaseTable(NamedTuple):
    moments: Array  # (rows, 3, channels). The last row is of all ticks, whatever the context.
    keys: Array  # The context that each row stands for.
    uses: Array  # Recent visits to each row, for eviction.
    states: Array  # Each layer's state, then the top layer's just before its latest spikes.
    seen: Array  # Whether every input so far held only zeros and ones, and exactly one one.
    row: Array  # Scratch: one tick's input, and the spikes that answered it.
    fired: Array


def new_phase_table(channels: int, layers: Sequence[LayerConfig]) -> PhaseTable:
    states = sum(layer.nodes * math.ceil(layer.period or layer.span) for layer in layers)
    wanted = min(_ROWS_FOR_EACH_STATE * states, _MOST_CELLS // channels, 2**16)
    rows = 2 ** int(wanted).bit_length() // 2
    return PhaseTable(
        moments=np.zeros((rows + 1, 3, channels), np.float32),
        keys=np.zeros(rows, np.int64),
        uses=np.zeros(rows, within(0, _VISITS_KEPT, np.int8)),
        states=np.zeros(len(layers) + _EARLIER_SPIKES, within()),
        seen=registers(binary=ranged(1, 0, 1), one_hot=ranged(1, 0, 1)),
        row=np.zeros(channels),
        fired=np.zeros(len(layers), np.int64),
    )


def as_input(table: PhaseTable, expected: Array) -> Array:
    """Return the input nearest to `expected` of the kind seen so far: one-hot, binary or real."""
    if table.seen[0]["one_hot"] and expected.size > 1:
        return (np.arange(expected.size) == expected.argmax()).astype(float)
    return (expected > 0.5).astype(float) if table.seen[0]["binary"] else expected


@kernel(inline=True)
def _mix(key: int, state: int) -> int:
    """Like `hash_table.mix`, but saved tables hold the keys that this one gives."""
    key = (key + state) * 0x2545F4914F6CDD1D
    return key ^ (key >> 29)


@kernel(inline=True)
def _key(table: PhaseTable, context: int) -> int:
    """Hash the present value of a context: one for each layer, then the joint ones."""
    layers, key = table.fired.size, _mix(1, context)
    if context < layers:
        return _mix(key, table.states[context])
    for level in range(layers + _EARLIER_SPIKES * (context - layers)):
        key = _mix(key, table.states[level])
    return key


@kernel(inline=True)
def _find_or_insert(table: PhaseTable, key: int) -> int:
    """Return the row of `key`. A new key evicts the least frequently used row of its set."""
    row = find_slot(table.keys, key, _WAYS)
    if row != ABSENT:
        return row
    first = rarest = first_slot(table.keys, key, _WAYS)
    for row in range(first, first + _WAYS):
        if table.uses[row] < table.uses[rarest]:
            rarest = row
    if table.uses[rarest]:  # The others age, so that no row is held for ever.
        for row in range(first, first + _WAYS):
            table.uses[row] -= 1
    table.keys[rarest], table.uses[rarest] = key, 0
    for channel in range(table.row.size):
        table.moments[rarest, _VISITS, channel] = table.moments[rarest, _MEAN, channel] = 0
    return rarest


@kernel(inline=True)
def _update_moments(moments: Array, values: Array, visits_kept: int) -> None:
    """Update each channel's running mean and variance, over about `visits_kept` visits."""
    for channel in range(values.size):
        if values[channel] == values[channel]:
            visits = min(moments[_VISITS, channel] + 1.0, visits_kept)
            gap, share = values[channel] - moments[_MEAN, channel], 1 / visits
            mean = moments[_MEAN, channel] + gap * share
            variance = (moments[_VARIANCE, channel] + gap * gap * share) * (1 - share)
            moments[_VISITS, channel] = visits
            # Both would fade into denormal numbers, which are slow.
            moments[_MEAN, channel] = mean if abs(mean) > 1e-30 else 0.0
            moments[_VARIANCE, channel] = variance if variance > 1e-30 else 0.0


@kernel(inline=True)
def _note_input_kind(table: PhaseTable, values: Array) -> None:
    seen, total = table.seen[0], 0.0
    for value in values:
        total += value
        if value == value and value != 0 and value != 1:
            seen["binary"] = seen["one_hot"] = 0
    if total == total and total != 1:
        seen["one_hot"] = 0


@kernel(inline=True)
def _tick(table: PhaseTable, values: Array, fired: Array, learning: bool) -> None:
    """Record `values` under the contexts that came before them, then advance the states."""
    states, layers = table.states, fired.size
    if learning:
        _note_input_kind(table, values)
        _update_moments(table.moments[-1], values, _OVERALL_VISITS_KEPT)
        for context in range(layers + _JOINT_CONTEXTS):
            row = _find_or_insert(table, _key(table, context))
            table.uses[row] = min(table.uses[row] + 1, _VISITS_KEPT)
            _update_moments(table.moments[row], values, _VISITS_KEPT)
    if fired[layers - 1] != SILENCE:
        for place in range(states.size - 1, layers - 1, -1):
            states[place] = states[place - 1]
    for level in range(layers):
        if fired[level] != SILENCE:
            states[level] = fired[level] + 1
        elif states[level]:
            states[level] += _AGE_UNIT


@kernel(inline=True)
def _make_one_hot(row: Array, spike: int) -> None:
    for channel in range(row.size):
        row[channel] = channel == spike


@kernel
def observe(state_pointer: Any, is_spike: bool, spike: int, learning: bool) -> None:
    """Take one tick: `spike` or else the table's `row`, and the table's `fired`."""
    table = dereference(state_pointer)
    if is_spike:
        _make_one_hot(table.row, spike)
    _tick(table, table.row, table.fired, learning)


@kernel
def observe_run(
    table: PhaseTable, rows: Array, spikes: Array, fired: Array, learning: bool
) -> None:
    """Take many ticks: `spikes` or, if that is empty, `rows`."""
    for tick in range(len(fired)):
        if spikes.size:
            _make_one_hot(table.row, spikes[tick])
        _tick(table, table.row if spikes.size else rows[tick], fired[tick], learning)


@kernel(allocates=True)
def expect(state_pointer: Any, layers: int) -> Array:
    """Return the next input, by the lowest `layers` layers. Joint contexts need them all."""
    table = dereference(state_pointer)
    overall = table.moments[-1]
    weights = np.full(table.row.size, _PRIOR_VISITS)
    totals = weights * overall[_MEAN]
    for context in range(layers + _JOINT_CONTEXTS * (layers == table.fired.size)):
        row = find_slot(table.keys, _key(table, context), _WAYS)
        for channel in range(totals.size if row != ABSENT else 0):
            visits, mean, variance = table.moments[row, :, channel]
            spread = variance / max(overall[_VARIANCE, channel], 1e-30)
            weight = (visits / (visits * spread + _PRIOR_VISITS)) ** 2
            weights[channel] += weight
            totals[channel] += weight * mean
    return totals / weights
