"""What a long wave memory holds at the end of each of many sequences, cleared before each.

Lines do not interact, so those of different sequences share a group of lanes, and only the cells
that a pulse can have reached are moved. That is several times faster than a layer for each.
"""

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES
from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import SILENCE
from hsom_ros.core.wave import Wave, clear_wave, new_wave, push_wave

# What runs further than this ahead of the first pulse is below float32's precision.
_CELLS_AHEAD = 32


def final_positions(spikes: Array, channels: int, length: int, retention: float) -> Array:
    """Turn (sequences, ticks) of spikes into (sequences, cells, channels) of positions."""
    spiked = spikes[:, None, :] == np.arange(channels)[:, None]
    sequences, lines = np.nonzero(spiked.any(axis=2))
    inputs = spiked[sequences, lines]
    order = inputs.argmax(axis=1).argsort()
    ends = np.zeros((len(inputs), length), np.float32)
    wave = new_wave(LANES, length, retention, np.float32)
    _run_lines(wave, retention, inputs[order], np.zeros(LANES), ends)
    positions = np.zeros((len(spikes), length, channels), np.float32)
    positions[sequences[order], :, lines[order]] = ends
    return positions


@kernel
def _run_lines(wave: Wave, retention: float, inputs: Array, values: Array, ends: Array) -> None:
    for first in range(0, len(inputs), LANES):
        group, age = inputs[first : first + LANES], 0
        clear_wave(wave)
        for tick in range(inputs.shape[1]):
            for lane in range(LANES):
                values[lane] = lane < len(group) and group[lane, tick]
            age += age > 0 or group[0, tick]  # The first line starts earliest.
            cells = int(age / retention) + _CELLS_AHEAD
            positions, velocities = wave.positions[:cells], wave.velocities[:cells]
            reached = Wave(
                positions, velocities, wave.peaks, LANES, wave.time_step, wave.rest_level
            )
            push_wave(reached, values, SILENCE)
        for lane in range(len(group)):
            for cell in range(ends.shape[1]):
                ends[first + lane, cell] = wave.positions[cell, lane]
