"""The second paper: three coupled maps find the phase of a point that goes round a circle."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.experiments.phase_tasks import SAMPLES, circle, phase_score
from hsom_ros.experiments.plots import CONTROL, band
from hsom_ros.experiments.session import ExperimentSession, Finding, count, series, spread
from hsom_ros.models.phase.config import PhaseConfig
from hsom_ros.models.phase.model import PhaseMap
from hsom_ros.views.report.phase_path import draw_path, draw_signal_and_path

TITLE = "The hidden phase of an ambiguous signal"

BUMP, FIELD, MERGE = "three maps, ideal bump", "three maps, neural field", "merge"
UNORDERED, NO_DELAY, PLAIN = "field, unordered start", "delay map silenced", "plain map"
VARIANTS: dict[str, dict[str, Any]] = {
    BUMP: {"method": "three_maps"},
    FIELD: {"method": "three_maps", "three_maps.competition": "field"},
    UNORDERED: {
        "method": "three_maps",
        "three_maps.competition": "field",
        "three_maps.ordered_start": False,
    },
    MERGE: {},
    NO_DELAY: {"method": "three_maps", "three_maps.delay": False},
    PLAIN: {"merge.depth": 0},
}

_PERIOD, _NEW_PERIOD = 15, 11
_AFTER_CHANGE, _CHANGE_WINDOW = 500, 110
_PATH = 50  # Samples in a drawn path, as in the paper.
_EARLY_STAGES = (_PATH, 150, 600)


class _Run(NamedTuple):
    positions: Array
    prototypes: list[Array]  # At each stage.
    changed: Array  # The positions after the period changes.


def _learn(variant: str, seed: int, stages: list[int]) -> _Run:
    model = PhaseMap(1, seed, config=PhaseConfig().overridden(VARIANTS[variant]))
    positions, prototypes = [], []
    for piece in np.split(circle(seed, stages[-1]).readings, stages[:-1]):
        positions.append(model.run(piece))
        prototypes.append(model.prototypes[..., 0])
    changed = model.run(circle(seed, _AFTER_CHANGE, _NEW_PERIOD).readings)
    return _Run(np.concatenate(positions), prototypes, changed)


def _scores(positions: Array, period: int, ends: Any, window: int = 300) -> list[float]:
    return [phase_score(positions[:end], np.arange(end) % period, window) for end in ends]


def _twin_distance(positions: Array) -> float:
    """Return how far apart the places are of two phases that read the same, on average."""
    places = np.median(positions[-20 * _PERIOD :].reshape(-1, _PERIOD, 2), axis=0)
    return float(np.linalg.norm(places[1:] - places[:0:-1], axis=1).mean())


def _roughness(prototypes: Array) -> float:
    return float(np.nanmean(np.abs(np.diff(prototypes))))


def _draw_maps(session: ExperimentSession, runs: dict[str, list[_Run]], stages: list[int]) -> None:
    first = runs[UNORDERED][0]
    with session.figure("phase_learning", 1, len(stages), 2.5) as panels:
        for axes, end, prototypes in zip(panels, stages, first.prototypes, strict=True):
            draw_path(axes, prototypes, first.positions[end - _PATH : end]).set_clim(0, 1)
            axes.set_title(f"After {end:,} samples")
    ticks = np.arange(stages[-1])[-_PATH:]
    readings = circle(0, stages[-1]).readings[ticks, 0]
    with session.figure("phase_places", 3, 2, 7.5, width_ratios=(3, 2)) as rows:
        for panels, variant in zip(rows, (FIELD, MERGE, NO_DELAY), strict=True):
            run = runs[variant][0]
            draw_signal_and_path(panels, ticks, readings, run.prototypes[-1], run.positions[ticks])
            panels[0].set(title=variant.capitalize(), ylabel="reading")
        rows[-1][0].set_xlabel("sample")


def run(session: ExperimentSession) -> Iterator[Finding]:
    stages = [*_EARLY_STAGES, session.pick(SAMPLES, SAMPLES // 2)]
    runs = {
        name: session.each(partial(_learn, name, stages=stages), session.seeds(10, 2), name)
        for name in VARIANTS
    }
    _draw_maps(session, runs, stages)

    def measure(function: Any) -> dict[str, Array]:
        return {name: np.array([function(each) for each in runs[name]]) for name in runs}

    ends = np.arange(600, stages[-1] + 1, 300)
    later = np.linspace(2 * _CHANGE_WINDOW, _AFTER_CHANGE, 5, dtype=int)
    curves = measure(lambda each: _scores(each.positions, _PERIOD, ends))
    recoveries = measure(lambda each: _scores(each.changed, _NEW_PERIOD, later, _CHANGE_WINDOW))
    with session.figure("phase_scores", 1, 2, 2.8, sharey=True, width_ratios=(2, 1)) as panels:
        for name in VARIANTS:
            style = {NO_DELAY: CONTROL, PLAIN: {**CONTROL, "linestyle": ":"}}.get(name, {})
            band(panels[0], ends, curves[name], name, **style)
            band(panels[1], later, recoveries[name], **style)
        panels[0].set(xlabel="samples", ylabel="phases told by the cell", ylim=(0, 1.02))
        panels[0].legend(ncols=2, loc="lower right")
        panels[1].set_xlabel(f"samples since the period became {_NEW_PERIOD}")

    scores = {name: curve[:, -1] for name, curve in curves.items()}
    for claim, name, control, least in (
        ("The bump's place tells the phase", UNORDERED, NO_DELAY, 0.8),
        ("Places and phases match one to one, from random prototypes", UNORDERED, NO_DELAY, 0.95),
        ("(Ours) They do from ordered prototypes, with the field", FIELD, NO_DELAY, 0.95),
        ("(Ours) They do from ordered prototypes, with an ideal bump", BUMP, NO_DELAY, 0.95),
        ("(Ours) They do on one merge map", MERGE, PLAIN, 0.95),
    ):
        yield Finding(
            claim,
            f"score {spread(scores[name], '.3f')}; {count(scores[name] >= least)} reach {least}",
            f"{control}: {spread(scores[control])}",
            bool(scores[name].mean() >= least > scores[control].mean()),
        )
    apart = measure(lambda each: _twin_distance(each.positions))
    yield Finding(
        "Equal readings get separate places",
        f"{spread(apart[UNORDERED], '.1f')} cells apart",
        f"{NO_DELAY}: {spread(apart[NO_DELAY], '.1f')}",
        bool(apart[UNORDERED].mean() > 2 * max(1, apart[NO_DELAY].mean())),
    )
    rough = measure(lambda each: _roughness(each.prototypes[-1]))[UNORDERED]
    unordered = 1 / 3  # The mean gap between two uniform numbers.
    yield Finding(
        "Random prototypes become a continuous map of the readings",
        f"neighbours differ by {spread(rough)}",
        f"random prototypes: {unordered:.2f}",
        bool(rough.mean() < unordered / 2),
    )
    recovered = np.column_stack([recoveries[name][:, -1] for name in (BUMP, FIELD, MERGE)])
    yield Finding(
        f"(Ours) {_AFTER_CHANGE} samples after the period changes, the new phases have places",
        f"bump / field / merge: {spread(recovered)}",
        f"{PLAIN}: {series(recoveries[PLAIN][:, -1].mean())}",
        bool(recovered.mean(axis=0).min() >= 0.85),
    )
