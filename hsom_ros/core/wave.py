"""The wave memory: each spike starts a pulse that travels down its channel's line and fades."""

from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, padded, row_width, store, where_above
from hsom_ros.common.arrays import Array, aligned_zeros
from hsom_ros.core.flags import SILENCE
from hsom_ros.core.query import Query

_SUBSTEPS = 10  # Integration steps in a tick.
_END_DAMPING = 0.86  # The share of its velocity that the last cell keeps in each, against echoes.
# The front of a pulse on a long line would otherwise hold denormal numbers, which are slow.
_TINY = 1e-17


class Wave(NamedTuple):
    positions: Array  # (cells, channels and padding). Cell 0 is the input end.
    velocities: Array
    peaks: Array  # Each line's largest position or velocity. Zero for a line at rest.
    channels: int
    time_step: float
    rest_level: float  # A line that has faded to this is put to rest, and then costs nothing.


def new_wave(channels: int, length: int, retention: float, dtype: DTypeLike) -> Wave:
    positions, velocities = aligned_zeros((2, length, row_width(channels)), dtype)
    return Wave(
        positions=positions,
        velocities=velocities,
        peaks=aligned_zeros((padded(channels),), dtype),
        channels=channels,
        time_step=1 / (_SUBSTEPS * retention),
        rest_level=1e-6 if np.dtype(dtype) == np.float32 else 1e-14,
    )


def read_wave(wave: Wave) -> Array:
    """Return a copy of the positions, as (cells, channels)."""
    return wave.positions[:, : wave.channels].copy()


@kernel(inline=True)
def clear_wave(wave: Wave) -> None:
    for first in range(0, wave.channels, LANES):
        store(wave.peaks, first, 0.0)
        for cell in range(wave.positions.shape[0]):
            store(wave.positions, (cell, first), 0.0)
            store(wave.velocities, (cell, first), 0.0)


@kernel(inline=True)
def _integrate(wave: Wave, first: int) -> None:
    """Advance the wave equation by a tick for one SIMD vector of lines, by semi-implicit Euler."""
    positions, velocities, step = wave.positions, wave.velocities, wave.time_step
    last = positions.shape[0] - 1
    for _ in range(_SUBSTEPS):
        here = load(positions, (0, first))
        slope_before = here - here
        for cell in range(last):
            after = load(positions, (cell + 1, first))
            slope = after - here
            velocity = multiply_add(slope - slope_before, step, load(velocities, (cell, first)))
            store(velocities, (cell, first), velocity)
            moved = multiply_add(velocity, step, here)
            store(positions, (cell, first), where_above(moved, _TINY, moved, 0.0))
            here, slope_before = after, slope
        velocity = multiply_add(slope_before, -step, load(velocities, (last, first))) * _END_DAMPING
        store(velocities, (last, first), velocity)
        moved = multiply_add(velocity, step, here)
        store(positions, (last, first), where_above(moved, _TINY, moved, 0.0))


@kernel(inline=True)
def _rest_faded_lines(wave: Wave, first: int) -> None:
    """Update `peaks`, and set to zero each line that has faded below `rest_level`."""
    positions, velocities, level = wave.positions, wave.velocities, wave.rest_level
    last = positions.shape[0] - 1
    peak = load(positions, (0, first))
    for cell in range(last + 1):
        position, velocity = load(positions, (cell, first)), load(velocities, (cell, first))
        larger = where_above(position, velocity, position, velocity)
        peak = where_above(peak, larger, peak, larger)
    store(wave.peaks, first, where_above(peak, level, peak, 0.0))
    for cell in range(last + 1):
        position, velocity = load(positions, (cell, first)), load(velocities, (cell, first))
        # A cell clipped at zero keeps its downward velocity, which shapes the next pulse.
        kept = where_above(velocity, 0.0 if cell < last else -np.inf, 0.0, velocity)
        store(positions, (cell, first), where_above(peak, level, position, 0.0))
        store(velocities, (cell, first), where_above(peak, level, velocity, kept))


@kernel(inline=True)
def push_wave(wave: Wave, values: Array, spike: int) -> None:
    """Start a pulse for each positive item of `values` or, if that is empty, for `spike`."""
    for channel in range(values.size):
        if values[channel] > 0:
            wave.positions[0, channel] = wave.peaks[channel] = values[channel]
    if values.size == 0 and spike != SILENCE:
        wave.positions[0, spike] = wave.peaks[spike] = 1
    for first in range(0, wave.channels, LANES):
        moving = False
        for channel in range(first, first + LANES):
            moving |= wave.peaks[np.uint64(channel)] > 0
        if moving:
            _integrate(wave, first)
            _rest_faded_lines(wave, first)


@kernel(inline=True)
def list_wave(wave: Wave, query: Query) -> int:
    """List the positions that are not zero, as entry `cell * channels + channel`."""
    count = np.uint64(0)
    for channel in range(wave.channels):
        if wave.peaks[channel] > 0:
            for cell in range(wave.positions.shape[0]):
                position = wave.positions[cell, channel]
                query.entries[count] = cell * wave.channels + channel
                query.values[count] = position
                count += np.uint64(position > 0)
    return np.int64(count)  # type: ignore[return-value]
