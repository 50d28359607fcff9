"""Learn half an hour of a simulated robot, then judge other days. Only the half hour varies."""

from benchmarks.faults.detectors import taught
from benchmarks.faults.scoring import catches, false_alarms, spans
from benchmarks.faults.sets import Labelled, Simulated
from benchmarks.faults.table import Table

FIGURES = ["false", "in_alarm", "own", "caught", "brief", "chance", "named", "held", "delay"]


def trial(detector: str, training: list[Labelled], tests: list[Labelled], seed: int) -> dict:
    judge = taught(detector, training, seed)
    own = sum(len(spans(judge(run.values).alarm)) for run in training)
    verdicts = [judge(run.values) for run in tests]
    return {"own": own} | false_alarms(tests, verdicts) | catches(tests, verdicts)


def report(robots: list[Simulated], detectors: list[str], training_sets: int, kinds: bool) -> None:
    table = Table(["Robot", "Detector", "Training sets"], FIGURES, kinds)
    for days in robots:
        tests = days.healthy_tests() + days.faulty_tests()
        for name in detectors:
            trials = [trial(name, days.training(n), tests, n) for n in range(training_sets)]
            table.row(days.robot, name, trials)
