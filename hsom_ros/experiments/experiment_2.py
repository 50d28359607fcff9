"""One tape layer learns random bits."""

from collections.abc import Iterator

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.core.config import LayerConfig
from hsom_ros.experiments.measures import (
    TEST_TICKS,
    TRAINING_TICKS,
    next_bit_accuracy,
    reconstruction_accuracy,
    trained,
    untrained,
)
from hsom_ros.experiments.plots import CONTROL, band
from hsom_ros.experiments.session import ExperimentSession, Finding, series, spread
from hsom_ros.experiments.signals import repeated

TITLE = "Random bits"

_SIDES = (2, 3, 4, 5, 6, 8, 11, 16)
_NODES = np.square(_SIDES)
_LENGTH = 6
_CONVERGED = 0.9
_PANELS = ("Converged weights a node", "Spikes a tick, a node", "Bits rebuilt", "Nodes used")


def _layer(side: int) -> list[LayerConfig]:
    return [LayerConfig(rows=side, columns=side, length=_LENGTH, schedule="thesis", width=0.8)]


def _measure(layers: list[LayerConfig], seed: int) -> list[float]:
    """Return a figure for each of the panels."""
    bits = np.random.default_rng(seed).integers(2, size=TRAINING_TICKS + TEST_TICKS)
    net, test = trained(layers, bits[:TRAINING_TICKS], seed), bits[TRAINING_TICKS:]
    spikes = net.run(test)
    used = np.unique(spikes[spikes >= 0])
    return [
        (net.layers[0].weights[used, : 2 * _LENGTH] > _CONVERGED).sum(axis=1).mean(),
        (spikes >= 0).mean() / len(used),
        reconstruction_accuracy(net, spikes, test, 1),
        len(used) / layers[0].nodes,
    ]


def _next_bit(bits: Array, seed: int) -> float:
    net = trained(_layer(8), bits[:TRAINING_TICKS], seed)
    return next_bit_accuracy(net, bits[TRAINING_TICKS:])


def _sizes(seed: int) -> list[list[list[float]]]:
    return [[_measure(each, seed) for each in (_layer(n), untrained(_layer(n)))] for n in _SIDES]


def _noise_and_cycle(seed: int) -> tuple[float, float]:
    bits = np.random.default_rng(seed).integers(2, size=TRAINING_TICKS + TEST_TICKS)
    return _next_bit(bits, seed), _next_bit(repeated(bits[:12], len(bits)), seed)


def run(session: ExperimentSession) -> Iterator[Finding]:
    results = session.each(_sizes, session.seeds(), "map sizes")
    ours, control = np.transpose(results, (2, 3, 0, 1))  # Each is (panels, seeds, sizes).
    with session.figure("2_sizes", 1, 4, 2.6) as panels:
        for axes, title, values, unlearned in zip(panels, _PANELS, ours, control, strict=True):
            band(axes, _NODES, values, "trained", marker="o")
            axes.plot(_NODES, unlearned.mean(axis=0), label="untrained", **CONTROL)
            axes.set_xscale("log", base=2)
            axes.set(title=title, xlabel="nodes", xticks=[4, 16, 64, 256])
            axes.xaxis.set_major_formatter("{x:.0f}")
        panels[0].plot(_NODES, np.log2(_NODES), "k:", label="log2 nodes")
        panels[0].legend()

    def finding(claim: str, panel: int, nodes: list[int], holds: bool, style: str) -> Finding:
        shown = np.isin(_NODES, nodes)
        return Finding(
            claim,
            f"at {series(nodes, 'd')} nodes: {spread(ours[panel][:, shown], style)}",
            f"untrained: {series(control[panel][:, shown].mean(axis=0), style)}",
            bool(holds),
        )

    converged, rates, rebuilt, used = (dict(zip(_NODES, row, strict=True)) for row in ours.mean(1))
    for size, nodes in (("small", [9, 16]), ("large", [64, 256])):
        logs = series(np.log2(nodes), ".1f")
        near = all(abs(converged[n] - np.log2(n)) <= 0.5 for n in nodes)
        yield finding(f"In {size} maps, log2 N weights converge ({logs})", 0, nodes, near, ".2f")
    falls = rates[4] > rates[16] > rates[64]
    yield finding("Each node fires less often in a larger map", 1, [4, 16, 64], falls, ".3f")
    yield finding("Larger maps give nearly all bits back", 2, [4, 64], rebuilt[64] >= 0.95, ".3f")
    declines = used[9] > used[64] > used[256]
    yield finding("Larger maps leave nodes unused", 3, [9, 64, 256], declines, ".2f")

    noise, cycle = np.transpose(session.each(_noise_and_cycle, session.seeds(), "next bit"))
    yield Finding(
        "(Ours) Nothing leaks: the next random bit is at chance",
        f"accuracy {spread(noise, '.3f')}",
        f"12 random bits, repeated: {np.mean(cycle):.3f}",
        bool(abs(np.mean(noise) - 0.5) < 0.03),
    )
