"""A third of the channels join a model that has learned the others for half an hour, unfitted."""

from benchmarks.faults.cold import after_half_an_hour, healthy_hours
from benchmarks.faults.sets import TRAINING_SETS, Labelled, Simulated
from benchmarks.faults.table import Table
from hsom_ros import StreamModel
from hsom_ros.models.stream.growing import with_channels


def grown(training: list[Labelled], seed: int) -> StreamModel:
    channels, rate = training[0].channels, training[0].rate
    count = 2 * len(channels) // 3
    model = StreamModel(count, rate=rate, seed=seed, channels=channels[:count])
    for run in training:
        model.begin_again()
        model.run(run.values[:, :count])
    return with_channels(model, channels, [""] * len(channels), (), new_layers=False)


def report(robots: list[Simulated], training_sets: int, kinds: bool) -> None:
    figures = ["false", "in_alarm", "unfamiliar", "caught"]
    table = Table(["Robot", "Detector", "Training sets"], figures, kinds)
    for days in robots:
        healthy, faulty, trials = days.healthy_tests(), days.faulty_tests(), []
        for n in range(training_sets):
            before, after = days.training(n), days.training((n + 1) % TRAINING_SETS)
            trials.append(
                healthy_hours(grown(before, n), healthy, n)
                | after_half_an_hour(grown(before, n), after, faulty)
            )
        table.row(days.robot, "hsom", trials)
