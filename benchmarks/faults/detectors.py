"""A detector is `learn(runs, channels, rate, seed)`, which returns `judge(values) -> Verdict`."""

from functools import partial

import numpy as np

from benchmarks.faults import baselines
from benchmarks.faults.scoring import Verdict
from hsom_ros import StreamConfig, StreamModel


def judge(model: StreamModel, values: np.ndarray) -> Verdict:
    model.begin_again()
    first, readings, blamed = model.ticks, model.run(values), np.full(len(values), -1)
    for alarm in model.alarms:
        if alarm.start >= first and alarm.channels:
            blamed[alarm.start - first :] = model.channels.index(alarm.channels[0])
    return Verdict(readings.novelty, readings.alarm, blamed)


def hsom(runs, channels, rate, seed, config=None):
    model = StreamModel(len(channels), rate=rate, seed=seed, channels=channels, config=config)
    return partial(judge, model.fit(runs))


def one_node(runs, channels, rate, seed):
    """Shows what the map adds to a single model of all the robot's work."""
    return hsom(runs, channels, rate, seed, StreamConfig(context_nodes=1))


SEEDED = {"hsom": hsom, "one_node": one_node}
DETECTORS = SEEDED | {
    "ridge": baselines.ridge,
    "boosted": baselines.boosted,
    "knn": baselines.knn,
    "pca": baselines.pca,
    "forest": baselines.forest,
}


def taught(name: str, runs: list, seed: int):
    """The judge that the named detector becomes on these labelled runs."""
    return DETECTORS[name]([run.values for run in runs], runs[0].channels, runs[0].rate, seed)
