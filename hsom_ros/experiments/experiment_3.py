"""The reference network learns a sine's pulse-density code, and longer stacks random cycles."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.core.config import LayerConfig
from hsom_ros.core.layer import Layer
from hsom_ros.experiments.measures import (
    REFERENCE,
    TEST_TICKS,
    TRAINING_TICKS,
    mismatch,
    next_bit_accuracy,
    reconstruction_accuracy,
    trained,
    untrained,
)
from hsom_ros.experiments.plots import band, raster
from hsom_ros.experiments.session import ExperimentSession, Finding, count, series, spread
from hsom_ros.experiments.signals import delta_sigma, repeated

TITLE = "A coded sine"

_PERIOD = 50
_OTHER_PERIODS = (25, 30, 40, 49, 64, 80, 100)
_LONGEST_INTERVAL = 130
_CYCLE_LENGTHS = (8, 16, 32, 64, 128)
_REPEATS = (5, 10, 25, 50, 100, 200, 400)
_STACK = (
    *REFERENCE[:2],
    replace(REFERENCE[2], rows=3, columns=3),
    replace(REFERENCE[2], rows=3, columns=3, retention=4, decay=2),
)


def run(session: ExperimentSession) -> Iterator[Finding]:
    _draw_example(session)
    yield from _one_period(session)
    yield from _spectrograms(session)
    yield from _convergence(session)


def _signal(period: int) -> list[Array]:
    """Return the bits to train on, and those that follow them."""
    return np.split(repeated(delta_sigma(period), TRAINING_TICKS + TEST_TICKS), [TRAINING_TICKS])


def _locked(spikes: Array, period: int) -> Array:
    """Whether each layer's spikes repeat with the cycle, once the change to frozen has passed."""
    lag, settled = period * (1 + period % 2), spikes[len(spikes) // 4 :]
    return (settled[lag:] == settled[:-lag]).all(axis=0)


def _draw_example(session: ExperimentSession) -> None:
    bits, test = _signal(_PERIOD)
    net, shown = trained(REFERENCE, bits, seed=0), 3 * _PERIOD
    spikes = net.run(test)
    with session.figure("3_spikes", 4, 1, 3.4, sharex=True) as column:
        raster(column, test[:shown], spikes[:shown])
    with session.figure("3_weights", 2, 3, 4.2, height_ratios=[2.2, 1]) as (upper, lower):
        for level, layer in enumerate(net.layers):
            config = layer.config
            nodes = layer.weights.reshape(config.rows, config.columns, -1, layer.n_inputs)
            edges = (0, 0), (0, 0), (0, 1), (0, 1)
            tiles = np.pad(nodes[:, :, : config.slots], edges, constant_values=np.nan)
            image = tiles.transpose(0, 3, 1, 2).reshape(config.rows * tiles.shape[3], -1)
            upper[level].imshow(image, aspect="auto", cmap="viridis", interpolation="nearest")
            upper[level].set_title(f"Layer {level + 1}: memory across, inputs down")
            upper[level].axis("off")
            rebuilt, ticks = net.reconstruct(spikes, level + 1)[:_PERIOD], np.arange(_PERIOD)
            lower[level].fill_between(ticks, test[:_PERIOD], step="mid", color="0.8", lw=0)
            lower[level].plot(ticks, rebuilt[:, 1] / rebuilt.sum(axis=1), f"C{level}o")
            lower[level].set(xlabel="tick", title="The input, and its reconstruction")


def _scores(layers: Sequence[LayerConfig], bits: Array, period: int, seed: int) -> list[float]:
    """Return whether all layers lock, each one's reconstruction, and the next bit's accuracy."""
    test = repeated(delta_sigma(period), TRAINING_TICKS + 2 * TEST_TICKS)[TRAINING_TICKS:]
    net = trained(layers, bits, seed)
    spikes = net.run(test[:TEST_TICKS])
    rebuilt = [reconstruction_accuracy(net, spikes, test[:TEST_TICKS], n) for n in (1, 2, 3)]
    return [all(_locked(spikes, period)), *rebuilt, next_bit_accuracy(net, test[TEST_TICKS:])]


def _one_period(session: ExperimentSession) -> Iterator[Finding]:
    def scores(period: int, seed: int) -> list[list[float]]:
        bits = _signal(period)[0]
        shuffled = np.random.default_rng(seed).permutation(bits)
        runs = (REFERENCE, bits), (REFERENCE, shuffled), (untrained(REFERENCE), bits)
        return [_scores(layers, each, period, seed) for layers, each in runs]

    periods = _PERIOD, *session.pick(_OTHER_PERIODS, _OTHER_PERIODS[1:3])
    part = "locking, reconstruction and prediction"
    results = np.array(
        session.each(
            lambda seed: [scores(period, seed) for period in periods], session.seeds(), part
        )
    )
    ours, control, unlearned = np.moveaxis(results[:, 0], 1, 0)
    yield Finding(
        f"All three layers lock to a cycle of {_PERIOD}",
        count(ours[:, 0] > 0),
        f"trained on shuffled bits: {count(control[:, 0] > 0)}",
        bool(ours[:, 0].mean() >= 0.95),
    )
    yield Finding(
        "The input can be rebuilt from layers 1 / 2 / 3",
        f"{spread(ours[:, 1:4], '.3f')} of the bits",
        f"trained on shuffled bits: {series(control[:, 1:4].mean(axis=0))}",
        bool((ours[:, 1:4].mean(axis=0) >= (0.99, 0.96, 0.9)).all()),
    )
    yield Finding(
        "(Ours) The next bit is predicted",
        f"accuracy {spread(ours[:, 4], '.3f')}",
        f"trained on shuffled bits: {control[:, 4].mean():.2f}; the table over untrained maps: "
        f"{unlearned[:, 4].mean():.2f}",
        bool(ours[:, 4].mean() >= 0.99),
    )
    ours, control = results[:, 1:, 0], results[:, 1:, 1]
    yield Finding(
        f"(Ours) So it is at periods {series(periods[1:], 'd')}",
        f"accuracy {series(ours[..., 4].mean(axis=0), '.3f')}; {count(ours[..., 0] > 0)} lock",
        f"trained on shuffled bits: at most {control[..., 4].mean(axis=0).max():.2f}",
        bool(ours[..., 4].mean(axis=0).min() >= 0.99),
    )


def _intervals(fired: Array) -> Array:
    """Return the share of spikes that came each number of ticks after their node's last."""
    gaps = [np.diff(np.flatnonzero(fired == node)) for node in range(fired.max() + 1)]
    counts = np.bincount(np.concatenate(gaps), minlength=_LONGEST_INTERVAL + 1)
    return counts[: _LONGEST_INTERVAL + 1] / max(1, counts.sum())


def _sweep(periods: Array, seed: int) -> tuple[Array, Array, Array]:
    """For each period, return the layers' intervals, and which lock, trained and untrained."""
    intervals = np.zeros((len(REFERENCE), _LONGEST_INTERVAL + 1, len(periods)))
    locked, control = np.zeros((2, len(periods), len(REFERENCE)))
    for place, period in enumerate(periods.tolist()):
        bits, test = _signal(period)
        spikes = trained(REFERENCE, bits, seed).run(test)
        intervals[..., place] = [_intervals(fired) for fired in spikes.T]
        locked[place] = _locked(spikes, period)
        control[place] = _locked(trained(untrained(REFERENCE), bits[:0], seed).run(test), period)
    return intervals, locked, control


def _spectrograms(session: ExperimentSession) -> Iterator[Finding]:
    periods, seeds = np.arange(4, 65, session.pick(1, 3)), session.seeds()
    sweeps = session.each(partial(_sweep, periods), seeds, "spectrograms")
    intervals, locked, control = (np.sum(part, axis=0) for part in zip(*sweeps, strict=True))
    with session.figure("3_spectrograms", 1, 3, 3.2, sharey=True) as panels:
        for level, axes in enumerate(panels):
            shares = np.sqrt(intervals[level] / len(seeds))
            axes.pcolormesh(periods, np.arange(len(shares)), shares, cmap="Greys", vmax=0.7)
            axes.set(title=f"Layer {level + 1}", xlabel="period of the sine")
        panels[0].set_ylabel("ticks between a node's spikes")
    longer = periods[:, None] > [layer.span for layer in REFERENCE]
    ours, unlearned = (
        (each * longer).sum(0) / longer.sum(0) / len(seeds) for each in (locked, control)
    )
    yield Finding(
        "Layers 1 / 2 / 3 lock once the period passes their memory",
        f"in {series(ours, '.0%')} of runs, at periods up to {periods[-1]}",
        f"untrained: {series(unlearned, '.0%')}",
        bool(ours.min() >= 0.9),
    )


def _learning_curves(length: int, seed: int) -> Array:
    """Return (layers, no repeats and then `_REPEATS`) of distances. Lower layers have had 200."""
    spikes = repeated(np.random.default_rng([seed, length]).integers(2, size=length), 500 * length)
    distances, inputs = np.zeros((len(_STACK), 1 + len(_REPEATS))), 2
    for level, config in enumerate(_STACK):
        for place, repeats in enumerate((0, *_REPEATS)):
            ticks = repeats * length
            layer = Layer(inputs, replace(config, run_length=max(1, ticks)), seed, spiking=True)
            layer.run(spikes[:ticks])
            layer.learning = False
            distances[level, place] = mismatch(layer.run(spikes[ticks:][: 20 * length]))
            if repeats == 200:
                above = layer.run(spikes)
        spikes, inputs = above.spikes, config.nodes
    return distances


def _convergence(session: ExperimentSession) -> Iterator[Finding]:
    seeds, part = session.seeds(quick=2), "convergence against length"
    curves = np.array(
        session.each(lambda seed: [_learning_curves(n, seed) for n in _CYCLE_LENGTHS], seeds, part)
    )
    with session.figure("3_convergence", 1, 4, 2.6, sharey=True) as panels:
        for level, axes in enumerate(panels):
            for place, length in enumerate(_CYCLE_LENGTHS):
                band(axes, _REPEATS, curves[:, place, level, 1:], f"{length} bits")
            axes.set(title=f"Layer {level + 1}", xlabel="repeats", xscale="log")
        panels[0].set(ylabel="squared distance", ylim=(0, None))
        panels[0].legend()
    means = curves.mean(axis=0)

    def left_after(repeats: int) -> Array:
        """For each length, the share of the whole fall in distance that is still to come."""
        to_come = means[..., 1 + _REPEATS.index(repeats)] - means[..., -1]
        return (to_come / (means[..., 0] - means[..., -1])).mean(axis=1)

    yield Finding(
        f"About 100 repeats suffice for cycles of {series(_CYCLE_LENGTHS, 'd')} bits",
        f"{series(left_after(100), '.0%')} of the fall in distance is left",
        f"after 10 repeats: {series(left_after(10), '.0%')}",
        bool(left_after(100).max() < 0.15),
    )
