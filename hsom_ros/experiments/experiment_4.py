"""The reference network meets flipped bits and jitter, in training and in test."""

from collections.abc import Iterator

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.experiments.measures import (
    REFERENCE,
    TEST_TICKS,
    TRAINING_TICKS,
    mismatch,
    trained,
)
from hsom_ros.experiments.plots import band
from hsom_ros.experiments.session import ExperimentSession, Finding, count, series, spread
from hsom_ros.experiments.signals import delta_sigma, flipped, jittered, repeated

TITLE = "Noise and jitter"

_PERIOD = 50
_FLIPS = (0, 0.02, 0.05, 0.1, 0.15, 0.25, 0.35, 0.5)
_PERIODS = tuple(range(40, 61))
# A test's first ticks still hold the end of the test before.
_LEAD_IN = 100


def run(session: ExperimentSession) -> Iterator[Finding]:
    yield from _spatial(session)
    yield from _temporal(session)


def _distances(training: Array, tests: list[Array], seed: int) -> list[list[float]]:
    """Return (tests, layers) of squared distances."""
    net, distances = trained(REFERENCE, training, seed), []
    for bits in tests:
        net.run(bits[:_LEAD_IN])
        distances.append([mismatch(layer) for layer in net.trace(bits[_LEAD_IN:])])
    return distances


def _draw(
    session: ExperimentSession, name: str, x: Array, label: str, panels: dict[str, Array]
) -> None:
    with session.figure(name, 1, len(panels), 2.8, sharey=True) as row:
        for axes, (title, distances) in zip(row, panels.items(), strict=True):
            for level in range(len(REFERENCE)):
                band(axes, x, distances[..., level], f"layer {level + 1}", marker="o")
            axes.set(title=title, xlabel=label)
            axes.locator_params(axis="x", integer=True)
        row[0].set(ylabel="squared distance", ylim=(0, None))
        row[-1].legend(ncols=3, loc="upper center", columnspacing=0.8, handlelength=1)


def _with_flips(seed: int) -> list[list[list[float]]]:
    bits, random = repeated(delta_sigma(_PERIOD), TRAINING_TICKS), np.random.default_rng(seed)
    tests = [flipped(bits[: _LEAD_IN + TEST_TICKS], chance, random) for chance in _FLIPS]
    return [_distances(flipped(bits, chance, random), tests, seed) for chance in (0, 0.05, 0.5)]


def _spatial(session: ExperimentSession) -> Iterator[Finding]:
    results = session.each(_with_flips, session.seeds(), "flipped bits")
    clean, noisy, control = np.moveaxis(np.array(results), 1, 0)  # Each is (seeds, tests, layers).
    panels = {"Trained clean": clean, "Trained on 5% flips": noisy, "Trained on noise": control}
    _draw(session, "4_flips", 100 * np.array(_FLIPS), "bits flipped in the test (%)", panels)

    def closer(distances: Array, flips: float, than: float) -> Array:
        return distances[:, _FLIPS.index(flips)] < distances[:, _FLIPS.index(than)]

    for training, distances in (("clean input", clean), ("5% flips", noisy)):
        yield Finding(
            f"Trained on {training}, layers 1 / 2 / 3 match clean input better than 10% flips",
            count(closer(distances, 0, 0.1)),
            f"trained on noise: {count(closer(control, 0, 0.1))}",
            bool(closer(distances, 0, 0.1).mean(axis=0).min() >= 0.95),
        )
    for layer in (2, 3):
        ours = closer(clean, 0.25, 0.5)[:, layer - 1]
        yield Finding(
            f"Layer {layer} still tells 25% flips from pure noise",
            count(ours),
            f"trained on noise: {count(closer(control, 0.25, 0.5)[:, layer - 1])}",
            bool(ours.mean() >= 0.95),
        )


def _with_jitter(seed: int) -> list[list[list[float]]]:
    tests = [repeated(delta_sigma(period), _LEAD_IN + TEST_TICKS) for period in _PERIODS]
    cycle, random = delta_sigma(_PERIOD), np.random.default_rng(seed)
    trainings = [jittered(cycle, TRAINING_TICKS, chance, random) for chance in (0, 0.02)]
    trainings.append(random.integers(2, size=TRAINING_TICKS))
    return [_distances(training, tests, seed) for training in trainings]


def _temporal(session: ExperimentSession) -> Iterator[Finding]:
    results = session.each(_with_jitter, session.seeds(), "jitter")
    clean, shaken, control = np.moveaxis(np.array(results), 1, 0)
    panels = {"Trained clean": clean, "Trained on 2% jitter": shaken, "Trained on noise": control}
    _draw(session, "4_jitter", np.array(_PERIODS), "period in the test", panels)

    near = [_PERIODS.index(period) for period in (49, 50, 51)]
    for training, distances, least in (("clean input", clean, 5), ("jitter", shaken, 2)):
        below, own, above = distances[:, near, -1].mean(axis=0)
        yield Finding(
            f"Trained on {training}, layer 3 picks out period 50",
            f"distance at 49 / 50 / 51: {spread(distances[:, near, -1])}",
            f"trained on noise: {series(control[:, near, -1].mean(axis=0))}",
            bool(min(below, above) >= least * own),
        )

    def nearness(distances: Array) -> Array:
        return distances[:, near[::2], -1].mean(axis=1) / distances[:, [0, -1], -1].mean(axis=1)

    yield Finding(
        "Jitter in training widens the tuning to periods 49 and 51",
        f"their distance is {spread(nearness(shaken))} of that at 40 and 60",
        f"trained clean: {spread(nearness(clean))}",
        bool(nearness(shaken).mean() < 0.9 * nearness(clean).mean()),
    )
