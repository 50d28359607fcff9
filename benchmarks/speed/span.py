"""Cost against span: a stack with one more layer for each doubling, beside one long tape."""

import numpy as np

from benchmarks.speed.row import Row, cpu_seconds, duration
from hsom_ros import Hierarchy, LayerConfig

INPUTS, TICKS = 8, 40_000


def cost(layers, signal):
    """Return the seconds that a tick takes, and the weights."""
    Hierarchy(INPUTS, layers).run(signal[:2])
    net = Hierarchy(INPUTS, layers)
    seconds = cpu_seconds(lambda: net.run(signal), repeats=2) / len(signal)
    return seconds, sum(layer.weights.size for layer in net.layers)


def rows():
    paces = 2.0 ** -np.arange(INPUTS) * np.random.default_rng(0).uniform(0.4, 0.6, INPUTS)
    signal = 0.5 + 0.5 * np.sin(np.arange(TICKS)[:, None] * paces)
    size = {"rows": 4, "columns": 4, "forecast": False}
    stack = [LayerConfig(length=8, **size)]
    while (span := 2 * int(stack[-1].span)) <= 4096:
        stack.append(LayerConfig(memory="wave", length=8, retention=span / 8, **size))
        seconds, weights = cost(stack, signal)
        tape_seconds, tape_weights = cost([LayerConfig(length=span, **size)], signal)
        yield Row(
            f"A tick, with a span of {span:,}",
            "`Hierarchy.run`",
            f"{len(stack)} layers of 4x4, {INPUTS} inputs",
            f"{duration(seconds)}, {weights:,} weights",
            f"one tape: {duration(tape_seconds)}, {tape_weights:,} weights",
            f"{tape_seconds / seconds:.1f}x",
        )
