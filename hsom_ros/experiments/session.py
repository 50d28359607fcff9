"""What every experiment is given, and what it gives back."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from joblib import Parallel, delayed
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from tqdm import tqdm

from hsom_ros.common.arrays import Array
from hsom_ros.experiments.config import ReproduceConfig
from hsom_ros.storage.manifest import Manifest

T = TypeVar("T")

_STYLE: Any = {
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "lines.markersize": 3.5,
}


class Finding(NamedTuple):
    claim: str
    ours: str
    control: str
    holds: bool | None  # None if this run is too small to tell.


class ExperimentSession:
    def __init__(self, config: ReproduceConfig) -> None:
        self.config = config
        self.manifest = Manifest(Path(config.out), "reproduce")
        self.figures: list[Path] = []

    def pick(self, full: T, quick: T) -> T:
        return quick if self.config.quick else full

    def seeds(self, full: int = 20, quick: int = 4) -> range:
        return range(self.config.seeds or self.pick(full, quick))

    def each(self, work: Callable[[Any], T], items: Sequence[Any], part: str) -> list[T]:
        """Return `work(item)` for each item, in order, from as many processes as there are jobs."""
        jobs = (self.config.jobs or -1) if len(items) > 1 else 1
        results = Parallel(jobs, return_as="generator")(
            delayed(_aloud)(work, item) for item in items
        )
        return list(self.track(results, part, len(items)))

    def track(self, items: Iterable[T], part: str, total: int | None = None) -> Iterable[T]:
        """Show progress through `items`: a bar in a terminal, and one line anywhere else."""
        bar = tqdm(items, desc=part, total=total, disable=None, leave=False)
        if bar.disable:
            logging.getLogger("hsom_ros").info("  %s", part)
        return bar

    @contextmanager
    def figure(
        self, name: str, rows: int = 1, columns: int = 1, height: float = 3, **options: Any
    ) -> Iterator[Any]:
        """Give axes to draw on, and then save them as NAME.png. `height` is in inches."""
        with rc_context(_STYLE):
            figure = Figure(figsize=(9, height), layout="constrained")
            yield figure.subplots(rows, columns, **options)
            self.figures.append(Path(self.config.out) / f"{name}.png")
            with self.manifest.writing(self.figures[-1].name) as path:
                figure.savefig(path, dpi=90)


def _aloud(work: Callable[[Any], T], item: Any) -> T:
    """A worker starts with no logging, and would compile without a word."""
    logger = logging.getLogger("hsom_ros")
    if not logger.hasHandlers():
        logger.addHandler(logging.StreamHandler())
        logger.setLevel(logging.INFO)
    return work(item)


def series(values: ArrayLike, style: str = ".2f") -> str:
    """Write several figures as one cell of the table."""
    return " / ".join(f"{value:{style}}" for value in np.ravel(values))


def spread(values: Array | list[float], style: str = ".2f") -> str:
    """Write the mean and deviation over seeds, which are the first axis."""
    means, deviations = np.ravel(np.mean(values, axis=0)), np.ravel(np.std(values, axis=0))
    pairs = zip(means, deviations, strict=True)
    return " / ".join(f"{mean:{style}}±{deviation:{style}}" for mean, deviation in pairs)


def count(passed: ArrayLike) -> str:
    """Write how many seeds passed. Seeds are the first axis."""
    return f"{series(np.sum(passed, axis=0), 'd')} of {np.shape(passed)[0]} seeds"
