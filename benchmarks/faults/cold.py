"""A new model with no `fit` and no options, which learns all the time, even during a fault."""

from copy import deepcopy

import numpy as np

from benchmarks.faults.detectors import judge
from benchmarks.faults.scoring import Verdict, catches, false_alarms
from benchmarks.faults.sets import TRAINING_SETS, Labelled, Simulated
from benchmarks.faults.table import Table
from hsom_ros import StreamModel

UNFAMILIAR = 2  # In a reading's `status`.


def _new_model(run: Labelled, seed: int) -> StreamModel:
    return StreamModel(len(run.channels), rate=run.rate, seed=seed, channels=run.channels)


def healthy_hours(model: StreamModel, runs: list[Labelled], seed: int) -> dict:
    """Each seed starts on another day, since the first days are all that a new model knows."""
    first = seed * len(runs) // TRAINING_SETS
    runs = runs[first:] + runs[:first]
    verdicts, unfamiliar = [], []
    for run in runs:
        model.begin_again()
        readings = model.run(run.values)
        verdicts.append(Verdict(readings.novelty, readings.alarm, np.full(len(run.values), -1)))
        unfamiliar.append(readings.status == UNFAMILIAR)
    return false_alarms(runs, verdicts) | {"unfamiliar": 100 * np.concatenate(unfamiliar).mean()}


def after_half_an_hour(
    model: StreamModel, training: list[Labelled], faulty: list[Labelled]
) -> dict:
    for run in training:
        model.begin_again()
        model.run(run.values)
    # A copy for each run, so that no fault is judged by a model that has learned another.
    return catches(faulty, [judge(deepcopy(model), run.values) for run in faulty])


def report(robots: list[Simulated], training_sets: int, kinds: bool) -> None:
    figures = ["false", "in_alarm", "unfamiliar", "caught"]
    table = Table(["Robot", "Detector", "Training sets"], figures, kinds)
    for days in robots:
        healthy, faulty = days.healthy_tests(), days.faulty_tests()
        trials = [
            healthy_hours(_new_model(healthy[0], n), healthy, n)
            | after_half_an_hour(_new_model(healthy[0], n), days.training(n), faulty)
            for n in range(training_sets)
        ]
        table.row(days.robot, "hsom", trials)
