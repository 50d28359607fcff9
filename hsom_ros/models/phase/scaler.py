"""Standardises a raw signal with the stream model's scaler, and measures how fast it moves.

Both methods tell states apart by the last few samples. Where a signal is sampled far faster than it
changes, those all look alike, so the maps count in paces: the samples that the signal takes to move
by about a quarter of its deviation.
"""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES, load, multiply_add, store
from hsom_ros.common.arrays import Array, aligned_zeros, ranged, registers
from hsom_ros.core.scaler import bounded, new_scales, push_scale
from hsom_ros.models.phase.config import MAX_PACE

_FURTHEST = 5.0  # Deviations. An outlier moves a prototype no more than this one would.
_PACE_GAP = 0.07  # The squared movement of one pace, as a share of the variance.
_PACE_MEMORY = 2000  # Paces.
_PACE_EVERY = 16  # Samples between two measurements.
_AT_REST = 1e-20  # A squared gap below this is no movement.


class PhaseScaler(NamedTuple):
    scales: Array
    traces: Array  # Lane k is a moving average of a channel, over about 2**k samples.
    gaps: Array  # The mean squared gap between the channel and each trace.
    trace_rates: Array
    counters: Array
    reading: Array  # The last sample, in deviations from the mean. NaN where it was missing.
    measures_pace: bool


def new_scaler(channels: int, pace: float | None) -> PhaseScaler:
    traces, gaps = aligned_zeros((2, channels, LANES), np.float64)
    return PhaseScaler(
        scales=new_scales(channels),
        traces=traces,
        gaps=gaps,
        trace_rates=0.5 ** np.arange(LANES),
        counters=registers(samples=ranged(0), pace=ranged(float(pace or 1), 1, MAX_PACE)),
        reading=np.zeros(channels, np.float32),
        measures_pace=pace is None,
    )


def scaler_arrays(scaler: PhaseScaler) -> dict[str, Array]:
    """Return live views of all that one sample leaves for the next."""
    return {name: getattr(scaler, name) for name in ("scales", "traces", "gaps", "counters")}


def in_raw_units(scaler: PhaseScaler, readings: Array) -> Array:
    """Undo the scaling of `readings`, whose last axis is the channel."""
    scales = scaler.scales
    # A channel that has never moved stands for its one value everywhere.
    deviations = np.sqrt(scales["variance"]) * (scales["moves"] > 0)
    return scales["centre"] + scales["unit"] * (scales["mean"] + deviations * readings)


@kernel(inline=True)
def _measure_pace(gaps: Array) -> float:
    """Return the geometric mean of the paces of the channels that have moved.

    A channel's pace is the length of the average that it strays from by `_PACE_GAP`, interpolated
    between two octaves.
    """
    octaves, moving = 0.0, 0
    for channel in range(len(gaps)):
        limit = _PACE_GAP * gaps[channel, LANES - 1]
        moving += limit > _AT_REST
        if limit > max(_AT_REST, gaps[channel, 0]):
            lane = 1
            while gaps[channel, lane] < limit:
                lane += 1
            below, above = gaps[channel, lane - 1] + 1e-9 * limit, gaps[channel, lane]
            octaves += lane - math.log(above / limit) / max(1e-9, math.log(above / below))
    return min(MAX_PACE, max(1.0, 2 ** (octaves / max(1, moving))))


@kernel(inline=True)
def scale_row(scaler: PhaseScaler, row: Array, learning: bool) -> int:
    """Scale a raw row into `reading`, and return how many channels it has."""
    counters, present = scaler.counters[0], 0
    measuring = learning and scaler.measures_pace
    weight = 1 / min(counters["samples"] + 1, _PACE_MEMORY * counters["pace"])
    for channel in range(row.size):
        scale, value = scaler.scales[channel], row[channel]
        if value == value:
            push_scale(scale, value, learning)
            deviation = math.sqrt(max(scale["variance"], 1e-12))
            value = bounded((scale["latest"] - scale["mean"]) / deviation, _FURTHEST)
            present += 1
            if measuring:
                at = channel, 0
                trace, mean_gap = load(scaler.traces, at), load(scaler.gaps, at)
                # The offset keeps the gaps of a channel at rest from becoming denormal.
                gap = value - trace + 1e-30
                store(scaler.traces, at, multiply_add(gap, load(scaler.trace_rates, 0), trace))
                store(scaler.gaps, at, multiply_add(gap * gap - mean_gap, weight, mean_gap))
        scaler.reading[channel] = value
    if measuring and present:
        counters["samples"] += 1
        if counters["samples"] % _PACE_EVERY == 0:
            counters["pace"] = _measure_pace(scaler.gaps)
    return present
