"""Sequential MNIST: the thesis's network with its identity map, and `SequenceClassifier`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.core.config import LayerConfig
from hsom_ros.core.hierarchy import Hierarchy
from hsom_ros.experiments.long_line import final_positions
from hsom_ros.experiments.measures import untrained
from hsom_ros.experiments.mnist import SIDE, Digits, load_mnist
from hsom_ros.experiments.plots import CONTROL, band
from hsom_ros.experiments.session import ExperimentSession, Finding, spread
from hsom_ros.models.classifier.estimator import SequenceClassifier
from hsom_ros.models.classifier.identity_map import UNKNOWN, IdentityMap

TITLE = "Sequential MNIST"

# Chosen on a split of the training digits.
_IMAGE = {"max_dilation": 1, "differences": 0, "normalised": 0.5, "local": 1}
ROW_SETTINGS = {**_IMAGE, "adjacent": True, "channels": 14, "taps": 10, "part": 0.45, "winners": 2}
PIXEL_SETTINGS = {**_IMAGE, "maps": 128, "taps": 150, "part": 0.12}

_PIXELS = SIDE * SIDE
_CELLS, _RETENTION, _TOP_NODES = 392, 2, 9
_MAP_SIDE, _EMPHASIS = 15, 20
_BATCH = 500
_CHECKS = 12
# The appendix keeps the identity map's width constant. The text lets it decay with the rate.
_WIDTH_DECAYS = {"appendix": 0, "text": 1}


def _network(digits: int, seed: int, learns: bool) -> Hierarchy:
    slow = LayerConfig(schedule="thesis", rate=0.1, width=0.5, run_length=digits * _PIXELS)
    quantiser = replace(slow, rows=1, columns=2, memory="none", width=1, decay=3)
    temporal = [
        replace(slow, length=4, decay=2),
        replace(slow, memory="wave", length=8, threshold=0.35, decay=1),
    ]
    return Hierarchy(1, [quantiser, *(temporal if learns else untrained(temporal))], seed)


def _identity_map(digits: int, width_decay: float, seed: int) -> IdentityMap:
    config = LayerConfig(rows=_MAP_SIDE, columns=_MAP_SIDE, memory="none", schedule="thesis")
    config = replace(config, width=1.2, width_decay=width_decay, rate=0.1, decay=1)
    config = replace(config, run_length=digits)
    return IdentityMap(_CELLS * _TOP_NODES, 10, config, _EMPHASIS, seed)


def _memories(net: Hierarchy, images: Array) -> Array:
    """Show digits pixel by pixel. Return what the long line above the network holds after each."""
    spikes = net.run(images.reshape(-1) / 255)[:, -1].reshape(len(images), _PIXELS)
    return final_positions(spikes, _TOP_NODES, _CELLS, _RETENTION).reshape(len(images), -1)


def _thesis_run(
    training: Digits, test: Digits, seed: int, learns: bool
) -> tuple[Array, Array, Array]:
    """For each reading, return the test accuracy, that on the way, and each node's class."""
    total = len(training.labels)
    training = training.take(np.random.default_rng(seed).permutation(total))
    net = _network(total, seed, learns)
    maps = [_identity_map(total, decay, seed) for decay in _WIDTH_DECAYS.values()]
    starts = range(0, total, _BATCH)
    curve, answers = [], []
    tests = range(total, total + len(test.labels), _BATCH)
    for start in [*starts, *tests]:
        net.learning = start < total
        if not net.learning:
            memories = _memories(net, test.images[start - total :][:_BATCH])
            answers.append([each.classify(memories) for each in maps])
            continue
        images, labels = training.take(slice(start, start + _BATCH))
        memories = _memories(net, images)
        if start in _checked(total):
            curve.append([np.mean(each.classify(memories) == labels) for each in maps])
        for each in maps:
            each.learn(memories, labels)
    accuracy = np.mean(np.hstack(answers) == test.labels, axis=1)
    return accuracy, np.transpose(curve), np.array([each.node_classes for each in maps])


def _checked(total: int) -> range:
    """The batches that are classified before they are learned."""
    return range(0, total, _BATCH * max(1, total // _BATCH // _CHECKS))


def _classifier_run(
    training: Digits, test: Digits, steps: int, seed: int, **settings: Any
) -> float:
    cases = [digits.images.reshape(len(digits.labels), steps, -1) for digits in (training, test)]
    classifier = SequenceClassifier(random_state=seed, **settings).fit(cases[0], training.labels)
    return classifier.score(cases[1], test.labels)


def run(session: ExperimentSession) -> Iterator[Finding]:
    training, test = load_mnist(session.config.mnist)
    if session.config.quick:
        training, test = training.take(slice(2000)), test.take(slice(500))
    yield from _thesis(session, training, test)
    yield from _classifier(session, training, test)


def _verdict(session: ExperimentSession, holds: Any) -> bool | None:
    return None if session.config.quick else bool(holds)


def _thesis(session: ExperimentSession, training: Digits, test: Digits) -> Iterator[Finding]:
    runs = [(seed, learns) for learns in (True, False) for seed in session.seeds(3, 1)]
    part = "the thesis's network, trained and untrained"
    results = session.each(lambda run: _thesis_run(training, test, *run), runs, part)
    (accuracy, control), (curves, control_curves), (classes, _) = (
        np.split(np.array(figures), 2) for figures in zip(*results, strict=True)
    )
    with session.figure("5_digits", 1, 3, 3, width_ratios=[1.7, 1, 1]) as (left, *grids):
        seen = np.array(_checked(len(training.labels)))
        for place, (reading, axes) in enumerate(zip(_WIDTH_DECAYS, grids, strict=True)):
            band(left, seen, curves[:, place], f"width as in the {reading}")
            _draw_classes(axes, classes[0, place].reshape(_MAP_SIDE, _MAP_SIDE))
            axes.set_title(f"Classes of nodes: {reading}")
        left.plot(
            seen, control_curves[:, 1].mean(axis=0), label="text, layers untrained", **CONTROL
        )
        left.axhline(0.8, color="k", linestyle=":", label="reported")
        left.set(xlabel="digits learned", ylabel="accuracy on the next 500", ylim=(0, 1))
        left.legend(loc="lower right")
    readings = "constant, as in the appendix", "decaying, as in the text"
    for place, reading in enumerate(readings):
        yield Finding(
            f"The network scores 0.80, with the identity map's width {reading}",
            f"accuracy {spread(accuracy[:, place], '.3f')}",
            f"layers untrained: {spread(control[:, place], '.3f')}",
            _verdict(session, round(accuracy[:, place].mean(), 2) >= 0.8),
        )
    yield Finding(
        "What the layers learn is what makes that possible",
        f"learning adds {spread(accuracy - control, '.3f')}",
        "the untrained layers above; chance is 0.10",
        _verdict(session, (accuracy - control).mean() > 0.05),
    )


def _draw_classes(axes: Any, classes: Array) -> None:
    shown = np.where(classes == UNKNOWN, np.nan, classes)
    axes.imshow(shown, cmap="tab10", vmin=-0.5, vmax=9.5, alpha=0.55)
    for row, column in np.argwhere(classes != UNKNOWN):
        axes.text(column, row, classes[row, column], ha="center", va="center", fontsize=6)
    axes.axis("off")


def _classifier(session: ExperimentSession, training: Digits, test: Digits) -> Iterator[Finding]:
    few = training.take(slice(2000))
    shuffled = Digits(few.images, np.random.default_rng(0).permutation(few.labels))
    set_ups: list[tuple[str, int, dict[str, Any], float]] = [
        ("row by row with its defaults", SIDE, {}, 0.97),
        ("row by row with settings for images", SIDE, ROW_SETTINGS, 0.985),
        ("pixel by pixel with settings for images", _PIXELS, PIXEL_SETTINGS, 0.97),
    ]
    for name, steps, settings, aim in set_ups:
        # One seed at a time: each has a gigabyte of its own, and shares its cases between cores.
        seeds = session.track(session.seeds(3, 1), f"SequenceClassifier, {name}")
        settings = {**settings, "n_jobs": session.config.jobs or -1}
        scores = [_classifier_run(training, test, steps, seed, **settings) for seed in seeds]
        control = _classifier_run(shuffled, test, steps, 0, **settings)
        yield Finding(
            f"(Ours) SequenceClassifier scores {aim}, {name}",
            f"accuracy {spread(scores, '.4f')}",
            f"{len(few.labels)} digits with shuffled labels: {control:.2f}",
            _verdict(session, np.mean(scores) >= aim),
        )
