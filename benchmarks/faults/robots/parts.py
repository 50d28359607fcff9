"""What several robots have: friction that drifts, a battery, warming, and coarse slow sensors."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter


def quantise(values: np.ndarray, step: float | np.ndarray) -> np.ndarray:
    return np.round(values / step) * step


def held(values: np.ndarray, every: int) -> np.ndarray:
    """As a listener sees a topic that is published once in so many ticks."""
    return values[np.arange(len(values)) // every * every]


def lagged(values: np.ndarray, seconds: float, rate: int) -> np.ndarray:
    """A first-order lag that starts from zero."""
    share = 1 - np.exp(-1 / (seconds * rate))
    return lfilter([share], [1, share - 1], values, axis=0)


def wandering(rng: np.random.Generator, shape: tuple, seconds: float, rate: int) -> np.ndarray:
    """Noise of unit size that takes about this long to change."""
    return lagged(rng.normal(size=shape), seconds, rate) * np.sqrt(2 * seconds * rate)


def friction_drift(rng: np.random.Generator, ticks: int, joints: int, rate: int) -> np.ndarray:
    """Healthy friction differs by about 3% from day to day, and swings 2% with temperature."""
    level, phase = rng.normal(1, 0.03, joints), rng.uniform(0, 2 * np.pi)
    return level + 0.02 * np.sin(2 * np.pi * np.arange(ticks)[:, None] / rate / 700 + phase)


def warming(rise: np.ndarray, left_over: float, seconds: float, rate: int) -> np.ndarray:
    """Degrees above ambient. `rise` is where each tick's load would settle, were it kept up."""
    return lagged(rise, seconds, rate) + left_over * np.exp(-np.arange(len(rise)) / rate / seconds)


def battery(
    power: np.ndarray, ohms: np.ndarray, charge: float, cells: int, amp_hours: float, rate: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The volts, amperes and percent of a lithium pack that starts at `charge`, from 0 to 1."""
    left = charge - np.cumsum(power) / rate / 3600 / (3.7 * cells * amp_hours)
    unloaded = cells * (3.45 + 0.35 * left + 0.4 * left**3)
    # Part of the sag builds up, and fades, over many seconds.
    unloaded -= 0.3 * ohms * lagged(power / unloaded, 20, rate)
    volts = (unloaded + np.sqrt(np.maximum(0, unloaded**2 - 4 * ohms * power))) / 2
    return volts, power / volts, 100 * left


@dataclass
class Sensors:
    noise_rng: np.random.Generator
    day_rng: np.random.Generator

    def read(self, true, noise, step, bias=0.0, every=1) -> np.ndarray:
        """Columns with the day's bias and each tick's noise, in steps, published every so often."""
        true = true.reshape(len(true), -1)
        offset = self.day_rng.normal(0, bias, true.shape[1])
        noisy = true + offset + noise * self.noise_rng.spawn(1)[0].normal(size=true.shape)
        return held(quantise(noisy, step), every)
