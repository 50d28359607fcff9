"""Learn a real machine's healthy runs, then judge its others.

These sets hold only minutes of healthy test time, too little to count false alarms an hour.
"""

from benchmarks.faults.detectors import SEEDED, taught
from benchmarks.faults.scoring import auroc, catches, false_alarms
from benchmarks.faults.sets import Labelled, real_set
from benchmarks.faults.table import Table

SEEDS = 5


def trial(detector: str, training: list[Labelled], tests: list[Labelled], seed: int) -> dict:
    judge = taught(detector, training, seed)
    verdicts = [judge(run.values) for run in tests]
    figures = false_alarms(tests, verdicts) | catches(tests, verdicts)
    return figures | {"auroc": auroc(tests, verdicts)}


def report(sets: list[str], detectors: list[str], kinds: bool) -> None:
    table = Table(["Set", "Detector", "Seeds"], ["auroc", "in_alarm", "caught"], kinds)
    for machine in sets:
        training, tests = real_set(machine)
        for name in detectors:
            seeds = range(SEEDS if name in SEEDED else 1)  # The others would repeat themselves.
            table.row(machine, name, [trial(name, training, tests, seed) for seed in seeds])
