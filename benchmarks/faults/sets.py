"""Labelled runs on disk: the real sets, and simulated ones that are written on first use."""

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.faults.robots.run import Run

ROBOTS = ["arm", "base", "legged", "submarine"]
HELD_OUT = ["digger"]  # Run only when named, so that nobody tunes a detector on it by accident.
REAL = ["crazypad", "rosa", "cobotops"]
TRAINING_SETS = 5
DAYS, HEALTHY_TEST_DAYS = 4, 24
HEALTHY_SECONDS, FAULTY_SECONDS, WEAR_SECONDS, FAULT_TIME = 450, 240, 900, 120


class Labelled(NamedTuple):
    kind: str
    values: np.ndarray  # (ticks, channels)
    faulty: np.ndarray  # For each tick.
    channels: list[str]
    rate: float
    culprits: list[str]


def read(path: Path) -> Labelled:
    with np.load(path) as stored:
        values = stored["values"].astype(float)
        return Labelled(
            path.stem.split("_")[1],
            values,
            stored["label"] > 0 if "label" in stored else np.zeros(len(values), bool),
            stored["channels"].tolist(),
            float(stored["rate"]),
            stored["culprits"].tolist() if "culprits" in stored else [],
        )


def write(path: Path, run: Run) -> None:
    label = np.zeros(len(run.data), np.uint8)
    for start, end in run.faults:
        label[int(start * run.rate) : int(end * run.rate)] = 1
    path.parent.mkdir(parents=True, exist_ok=True)
    # Renamed once whole, so that an interrupted benchmark leaves no broken file to be read.
    unfinished = path.with_suffix(f".{os.getpid()}.part")
    with unfinished.open("wb") as file:
        np.savez(
            file,
            values=run.data.astype(np.float32),
            channels=np.array(run.names),
            rate=float(run.rate),
            label=label,
            culprits=np.array(run.culprits, str),
            activity=run.activity,
        )
    unfinished.replace(path)


def real_set(name: str) -> tuple[list[Labelled], list[Labelled]]:
    """The runs to learn from, and the runs to judge."""
    folder = Path(os.environ["HSOM_DATA"], "labelled/faults", name)
    healthy, tests = (sorted(folder.glob(f"{part}_*.npz")) for part in ("healthy", "test"))
    if not healthy or not tests:
        raise SystemExit(f"{folder} holds no set")
    return list(map(read, healthy)), list(map(read, tests))


@dataclass
class Simulated:
    """One robot's days. Each run has a seed of its own, and so is a different day."""

    robot: str
    cache: Path
    first_seed: int

    def training(self, number: int) -> list[Labelled]:
        """Half an hour, over four days."""
        name = f"extra{number}" if number else "healthy"
        return [self._day(f"{name}_{day}", 1000 * number + day) for day in range(DAYS)]

    def healthy_tests(self) -> list[Labelled]:
        """Three hours."""
        return [self._day(f"test_normal_{day:02}", DAYS + day) for day in range(HEALTHY_TEST_DAYS)]

    def faulty_tests(self) -> list[Labelled]:
        """Each fault on four days."""
        cases = [(fault, day) for fault in self._module().FAULTS for day in range(DAYS)]
        return [
            self._day(f"test_{fault.replace('_', '-')}_{day}", number, fault)
            for number, (fault, day) in enumerate(cases, DAYS + HEALTHY_TEST_DAYS)
        ]

    def _module(self):
        # Imported late, since only some robots need MuJoCo.
        return import_module(f"benchmarks.faults.robots.{self.robot}")

    def _day(self, name: str, number: int, fault: str | None = None) -> Labelled:
        path = self.cache / f"from_{self.first_seed}" / self.robot / f"{name}.npz"
        if not path.exists():
            robot = self._module()
            seconds = {None: HEALTHY_SECONDS, "wear": WEAR_SECONDS}.get(fault, FAULTY_SECONDS)
            severity = getattr(robot, "SEVERITY", {}).get(fault, 1.0)
            write(
                path, robot.simulate(self.first_seed + number, seconds, fault, FAULT_TIME, severity)
            )
        return read(path)
