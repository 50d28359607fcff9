"""The tape memory: the latest inputs, exactly, oldest first.

A tape that forecasts holds twice its length. A node is matched on the newest half, and is
updated one length later, when the tape also holds what came next.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, within
from hsom_ros.core.flags import SILENCE
from hsom_ros.core.query import Query, list_present


class Tape(NamedTuple):
    history: Array  # (slots * channels,). Empty in a tape of spikes.
    spikes: Array  # (slots,). Empty in a tape of vectors.
    forecast: Array  # (length * channels,): the inputs expected next. Empty if it has none.
    fired: Array  # The layer's last `length` outputs, which await their updates.
    channels: int
    length: int


def new_tape(
    channels: int, length: int, nodes: int, dtype: DTypeLike, *, forecasts: bool, spiking: bool
) -> Tape:
    ahead = length if forecasts else 0
    slots = length + ahead
    return Tape(
        history=np.zeros(0 if spiking else slots * channels, dtype),
        spikes=np.full(slots if spiking else 0, SILENCE, within(SILENCE, channels - 1)),
        forecast=np.zeros(ahead * channels, dtype),
        fired=np.full(ahead, SILENCE, within(SILENCE, nodes - 1)),
        channels=channels,
        length=length,
    )


def read_tape(tape: Tape) -> Array:
    """Return a copy of all that the tape holds, as (slots, channels)."""
    if tape.spikes.size:
        return (tape.spikes[:, None] == np.arange(tape.channels)).astype(tape.history.dtype)
    return tape.history.reshape(-1, tape.channels).copy()


@kernel(inline=True)
def _shift(array: Array, count: int, filler: float) -> None:
    """Drop the first `count` items, or all there are, and fill the end."""
    later = array[count:]
    for i in range(later.size):
        array[i] = later[i]
    vacated = array[later.size :]
    for i in range(vacated.size):
        vacated[i] = filler


@kernel(inline=True)
def clear_tape(tape: Tape) -> None:
    _shift(tape.history, tape.history.size, 0)
    _shift(tape.forecast, tape.forecast.size, 0)
    _shift(tape.spikes, tape.spikes.size, SILENCE)
    _shift(tape.fired, tape.fired.size, SILENCE)


@kernel(inline=True)
def push_tape(tape: Tape, values: Array, spike: int) -> int:
    """Append `values` or, if that is empty, `spike`. Return the node whose update is due, or -1."""
    _shift(tape.forecast, tape.channels, 0)
    if tape.spikes.size:
        _shift(tape.spikes, 1, spike)
    else:
        _shift(tape.history, tape.channels, 0)
        newest = tape.history[tape.history.size - tape.channels :]
        for channel in range(values.size):
            newest[channel] = values[channel]
        if values.size == 0 and spike != SILENCE:
            newest[spike] = 1
    if tape.fired.size == 0:
        return SILENCE
    due = tape.fired[0]
    _shift(tape.fired, 1, SILENCE)
    return due


@kernel(inline=True)
def list_tape(tape: Tape, query: Query, slots: int) -> int:
    """List the newest `slots` inputs. Entry `slot * channels + channel` counts from the oldest."""
    if tape.spikes.size == 0:
        return list_present(query, tape.history[tape.history.size - slots * tape.channels :])
    count = 0
    for slot in range(slots):
        spike = tape.spikes[tape.spikes.size - slots + slot]
        if spike != SILENCE:
            query.entries[count] = slot * tape.channels + spike
            query.values[count] = 1
            count += 1
    return count
