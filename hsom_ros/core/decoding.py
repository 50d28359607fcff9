"""Reading weights downward: the input that spikes stand for, past or to come."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.core.config import LayerConfig
from hsom_ros.core.flags import QUIET, SILENCE
from hsom_ros.core.layer import Layer

# A weaker pulse in a wave node's weights is taken for a remnant of the others.
_WEAKEST_PULSE = 0.25
# Pulses this far past the end of a line only absorb its tail in the fit.
_TAIL_LAGS = 2
_MOST_PULSE_CELLS = 2**22


def evidence(layer: Layer) -> Array:
    """Return (nodes, lags, channels): how strongly each input came `lag` ticks before a spike."""
    config = layer.config
    weights = layer.weights.reshape(config.nodes, -1, layer.n_inputs)[:, : config.slots]
    if config.memory != "wave":
        return weights[:, ::-1].astype(float)
    lines = np.ascontiguousarray(weights.transpose(0, 2, 1), float).reshape(-1, config.length)
    pulses = _pulses(config.length, config.retention)
    strengths = np.zeros((len(lines), len(pulses)))
    _find_pulses(lines, pulses, strengths)
    return strengths.reshape(config.nodes, layer.n_inputs, -1)[..., :-_TAIL_LAGS].transpose(0, 2, 1)


@lru_cache(maxsize=16)
def _pulses(length: int, retention: float) -> Array:
    """Return (lags, cells): what a line at rest holds at each tick after one spike."""
    config = LayerConfig(rows=1, columns=1, memory="wave", length=length, retention=retention)
    if config.span * length > _MOST_PULSE_CELLS:
        raise InputError(
            f"A wave of {length} cells and {config.span:g} ticks is too long to decode: their "
            f"product may be at most {_MOST_PULSE_CELLS}."
        )
    line = Layer(1, config, spiking=True)
    shapes = []
    for lag in range(math.ceil(config.span) + _TAIL_LAGS):
        line.run([SILENCE if lag else 0], QUIET)
        shapes.append(line.memory[:, 0])
    return np.array(shapes, float)


@kernel
def _find_pulses(lines: Array, pulses: Array, strengths: Array) -> None:
    """Matching pursuit: subtract from each line its best-fitting pulses, into `strengths`."""
    cells = lines.shape[1]
    for line in range(len(lines)):
        for _ in range(cells):
            best, best_fit, strength = 0, 0.0, 0.0
            for lag in range(len(pulses)):
                product = square = 0.0
                for cell in range(cells):
                    product += lines[line, cell] * pulses[lag, cell]
                    square += pulses[lag, cell] ** 2
                if square > 0 and product > best_fit * math.sqrt(square):
                    best, best_fit, strength = lag, product / math.sqrt(square), product / square
            if strength < _WEAKEST_PULSE:
                break
            strength = min(1.0, strength)
            strengths[line, best] += strength
            for cell in range(cells):
                lines[line, cell] -= strength * pulses[best, cell]


def _spread(activity: Array, kernels: Array) -> Array:
    """Turn (ticks, nodes) of a layer's activity into (ticks, channels) of its input."""
    below = np.zeros((len(activity), kernels.shape[2]))
    for lag in range(min(kernels.shape[1], len(activity))):
        below[: len(activity) - lag] += activity[lag:] @ kernels[:, lag]
    return below


def _with_cover(kernels: Array) -> Array:
    """Add a channel of ones, which `_spread` turns into the activity that covers each tick."""
    return np.concatenate([kernels, np.ones((*kernels.shape[:2], 1))], axis=2)


def reconstruct(layers: Sequence[Layer], spikes: Array) -> Array:
    """Return the input that the last layer's `spikes` stand for, with NaN where none reaches."""
    kernels = [evidence(layer) for layer in layers]
    kernels[0] = _with_cover(kernels[0])
    reach = sum(each.shape[1] for each in kernels)
    # In pieces, because a large map's activity is far bigger than the input.
    piece = max(4 * reach, 2**21 // max(len(each) for each in kernels))
    totals = np.empty((len(spikes), kernels[0].shape[2]))
    for start in range(0, len(spikes), piece):
        activity = spikes[start : start + piece + reach, None] == np.arange(len(kernels[-1]))
        for each in reversed(kernels):
            activity = _spread(activity.astype(float), each)
        totals[start : start + piece] = activity[:piece]
    cover = totals[:, -1:]
    return totals[:, :-1] / np.where(cover > 0, cover, np.nan)


class TopDown:
    """The thesis's prediction: the top forecast, decoded layer by layer into the next input.

    A layer's own forecast fills in only as far as no expected spike accounts for a tick. If it is
    `added` in full, as the thesis words it, its "nothing will happen" outvotes the longer view.
    This reads the weights once, so make a new one after the layers have learned.
    """

    def __init__(self, layers: Sequence[Layer], added: bool = False) -> None:
        top = max(level for level, layer in enumerate(layers) if layer.config.forecasts)
        self._top, self._added = layers[top], added
        self._below = [(layer, _with_cover(evidence(layer))) for layer in reversed(layers[:top])]

    def __call__(self) -> Array:
        expected = self._top.forecast.astype(float)
        for layer, kernels in self._below:
            decoded, own = _spread(expected, kernels), layer.forecast[: len(expected)]
            expected, cover = decoded[:, :-1], decoded[:, -1:]
            if self._added:
                expected[: len(own)] += own
            else:
                expected /= np.maximum(cover, 1)
                expected[: len(own)] += own * np.maximum(0, 1 - cover[: len(own)])
        return expected[0]
