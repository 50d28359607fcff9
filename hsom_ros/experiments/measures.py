"""Training a network, and the measures that several experiments share."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.core.config import PRESETS, LayerConfig
from hsom_ros.core.hierarchy import Hierarchy
from hsom_ros.core.layer import LayerRun

REFERENCE = PRESETS["reference"][1]
TRAINING_TICKS = 5000
TEST_TICKS = 1000
# A spike stands for the ticks before it, so the last ones of a test are not yet accounted for.
_UNFINISHED = 50


def untrained(layers: Sequence[LayerConfig]) -> list[LayerConfig]:
    """Return the same layers, with maps that keep their first random weights."""
    return [replace(layer, rate=0) for layer in layers]


def trained(layers: Sequence[LayerConfig], bits: Array, seed: int) -> Hierarchy:
    """Return a network that has learned `bits`, and is now frozen."""
    net = Hierarchy(2, layers, seed)
    net.run(bits)
    net.learning = False
    return net


def mismatch(run: LayerRun) -> float:
    """Return the mean squared distance on the ticks when the layer fired."""
    return float(run.distances[run.spikes >= 0].mean())


def guesses(net: Hierarchy, bits: Array, predictors: Sequence[Callable[[], Array]]) -> Array:
    """Return (predictors, ticks): the bit that each expected, before the network took it."""
    guessed = np.empty((len(predictors), len(bits)), np.int64)
    for tick, bit in enumerate(bits):
        guessed[:, tick] = [predict().argmax() for predict in predictors]
        net.step(bit)
    return guessed


def next_bit_accuracy(net: Hierarchy, bits: Array) -> float:
    return float(np.mean(guesses(net, bits, [net.predict]) == bits))


def reconstruction_accuracy(net: Hierarchy, spikes: Array, bits: Array, layer: int) -> float:
    """Return the share of `bits` that a layer's spikes give back. A missing one is wrong."""
    rebuilt = net.reconstruct(spikes, layer)
    right = (rebuilt.argmax(axis=1) == bits) & ~np.isnan(rebuilt[:, 0])
    return float(right[:-_UNFINISHED].mean())
