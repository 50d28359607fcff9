"""A map beside MiniSom and somoclu: the time that it takes to reach each one's error."""

import time

import numpy as np
from minisom import MiniSom

from benchmarks.speed.row import Row, duration
from hsom_ros import Layer, LayerConfig

MOST_PASSES = 40


def curved_sheet(count, inputs):
    """Three hidden variables, bent into `inputs` channels."""
    rng = np.random.default_rng([count, inputs])
    hidden = rng.uniform(-1, 1, (count, 3))
    return 0.5 + 0.5 * np.sin(hidden @ rng.normal(size=(3, inputs)) + rng.uniform(0, 6, inputs))


def quantisation_error(weights, samples):
    weights = weights.reshape(-1, samples.shape[1]).astype(float)
    squares = (weights**2).sum(1) - 2 * samples @ weights.T + (samples**2).sum(1)[:, None]
    return np.sqrt(squares.min(1).clip(0)).mean()


def timed(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def minisom(side, samples):
    """It starts from samples with a width of 1, and halves its rate by mid-run. So does ours."""
    peer = MiniSom(side, side, samples.shape[1], random_seed=0)
    peer.random_weights_init(samples)
    start = peer.get_weights().reshape(side**2, -1).copy()
    seconds = timed(lambda: peer.train(samples, len(samples)))
    settle = min(250 + side**2, len(samples) // 2)
    return seconds, peer.get_weights(), {"width": 1, "settle": settle}, start


def somoclu(side, samples):
    """Ten batch epochs, from a random start and a wide neighbourhood. Both keep their defaults."""
    from somoclu import Somoclu

    peer, singles = Somoclu(side, side, initialization="random"), samples.astype(np.float32)
    return timed(lambda: peer.train(singles)), peer.codebook, {}, None


def catch_up(layer, samples, unseen, aim):
    """Learn all samples, and then a quarter at a time, until the error is at most `aim`."""
    seconds, quarters = timed(lambda: layer.run(samples)), np.array_split(samples, 4)
    for extra in range(4 * MOST_PASSES):
        if (error := quantisation_error(layer.weights, unseen)) <= aim:
            break
        seconds += timed(lambda: layer.run(quarters[extra % 4]))  # noqa: B023
    return seconds, error, 1 + extra / 4


def race(side, inputs, count):
    Layer(2).run(np.zeros((2, 2)))
    samples, unseen = np.split(curved_sheet(count + 500, inputs), [count])
    for name, peer in (("MiniSom", minisom), ("somoclu", somoclu)):
        peer_seconds, weights, settings, start = peer(side, samples)
        aim = quantisation_error(weights, unseen)
        layer = Layer(inputs, LayerConfig(rows=side, columns=side, memory="none", **settings))
        if start is not None:
            layer.weights = start
        seconds, error, passes = catch_up(layer, samples, unseen, aim)
        yield Row(
            "Train a map",
            "`Layer.run`",
            f"{side}x{side}, {inputs:,} inputs, {count:,} samples",
            f"{duration(seconds)}, error {error:.3g}, passes {passes:g}",
            f"{name}: {duration(peer_seconds)}, error {aim:.3g}",
            f"{peer_seconds / seconds:,.1f}x" if error <= aim else "its error is not reached",
        )
