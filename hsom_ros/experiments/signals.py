"""The thesis's test signals, as arrays of 0 and 1."""

import math

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.pulses import PulseEncoder


def spike_train(period: int, ticks: int) -> Array:
    """Return a 1 on the last tick of each period."""
    return (np.arange(ticks) % period == period - 1).astype(np.int64)


def delta_sigma(period: int) -> Array:
    """Return one whole cycle of a sine's pulse-density code. An odd period takes two turns.

    Repeat this rather than run the modulator on, whose rounding is not quite periodic.
    """
    ticks = range(period * (1 + period % 2))
    sine = [math.sin(2 * math.pi * (tick + 2) / period) for tick in ticks]
    return PulseEncoder(-1, 1).run(sine).ravel().astype(np.int64)


def repeated(cycle: Array, ticks: int) -> Array:
    return np.resize(cycle, ticks)


def flipped(bits: Array, chance: float, random: np.random.Generator) -> Array:
    """Spatial noise: each bit is flipped with `chance`."""
    return bits ^ (random.random(len(bits)) < chance)


def jittered(cycle: Array, ticks: int, chance: float, random: np.random.Generator) -> Array:
    """Temporal noise: each sample of the repeated cycle is doubled or dropped with `chance`."""
    copies = random.choice(3, 2 * ticks, p=[chance / 2, 1 - chance, chance / 2])
    return np.repeat(repeated(cycle, 2 * ticks), copies)[:ticks]
