"""Signals whose readings are ambiguous, and a score of how well places reveal their states."""

from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array

SAMPLES = 6000
_NOISE = 0.05
_LEVELS = {"A": 0.2, "B": 0.8, "C": 0.5}
_VOTERS = 5


class Task(NamedTuple):
    readings: Array  # (samples, channels), from 0 to 1.
    phases: Array  # The hidden state of each sample.


def _generator(seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, 2011])  # Apart from the stream of a model of that seed.


def _noisy(clean: Array, phases: Array, rng: np.random.Generator) -> Task:
    clean = clean.reshape(len(phases), -1)
    return Task(np.clip(clean + rng.uniform(-_NOISE, _NOISE, clean.shape), 0, 1), phases)


def circle(seed: int, samples: int = SAMPLES, period: int = 15) -> Task:
    """The paper's task: a point goes round a circle, and only its abscissa is seen."""
    phases = np.arange(samples) % period
    return _noisy(0.5 + 0.5 * np.cos(2 * np.pi * phases / period), phases, _generator(seed))


def letters(seed: int, samples: int = SAMPLES, word: str = "AAAAB") -> Task:
    """A word of the letters A to C, repeated. The state is the place in the word."""
    phases = np.arange(samples) % len(word)
    levels = np.array([_LEVELS[letter] for letter in word])
    return _noisy(levels[phases], phases, _generator(seed))


def harmonics(seed: int, samples: int = SAMPLES) -> Task:
    """Three cosines, which all read the same forward and backward through their 16 states."""
    phases = np.arange(samples) % 16
    clean = 0.5 + 0.45 * np.cos(2 * np.pi * np.outer(phases, [1, 2, 3]) / 16)
    return _noisy(clean, phases, _generator(seed))


def dwell(seed: int, samples: int = SAMPLES) -> Task:
    """Six states in a ring, each held for one to three samples at random."""
    rng = _generator(seed)
    phases = np.repeat(np.arange(samples) % 6, rng.integers(1, 4, samples))[:samples]
    return _noisy(np.array([0.05, 0.35, 0.65, 0.95, 0.65, 0.35])[phases], phases, rng)


def gait(seed: int, samples: int = SAMPLES) -> Task:
    """A made-up knee angle with two humps a stride. The state is the tenth of the stride."""
    rng, ticks = _generator(seed), np.arange(samples)
    lengths, heights = rng.normal(1, 0.05, (2, samples // 10 + 2))
    starts = np.append(0, np.cumsum(20 * lengths))
    strides, share = np.divmod(np.interp(ticks, starts, np.arange(len(starts))), 1)
    humps = sum(
        height * np.exp(-0.5 * (((share - centre + 0.5) % 1 - 0.5) / width) ** 2)
        for centre, width, height in ((0.15, 0.07, 0.25), (0.72, 0.11, 0.85))
    )
    angles = 0.05 + heights[strides.astype(int)] * humps + rng.normal(0, 0.02, samples)
    return Task(np.clip(angles, 0, 1)[:, None], (10 * share).astype(int))


def phase_score(positions: Array, phases: Array, window: int = 300) -> float:
    """Return the share of the last `window` states that their cells give away.

    The five nearest cells of the window before vote. Among equally near cells the newest count,
    and among equal votes the nearest. Positions are rounded first, or jitter would tell too.
    """
    known, asked = np.split(np.rint(positions[-2 * window :]), 2)
    answers, truth = np.split(phases[-2 * window :], 2)
    distances = ((asked[:, None] - known[::-1]) ** 2).sum(axis=2)
    votes = answers[::-1][np.argsort(distances, axis=1, kind="stable")[:, :_VOTERS]]
    support = (votes[:, :, None] == votes[:, None]).sum(axis=2)
    return float(np.mean(votes[np.arange(window), support.argmax(axis=1)] == truth))
