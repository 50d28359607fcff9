"""What `StreamModel.fit` takes, and what it says."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.columns import Columns
from hsom_ros.common.errors import InputError
from hsom_ros.common.inputs import as_rows, refuse_infinity
from hsom_ros.common.text import printable
from hsom_ros.models.stream.config import StreamConfig
from hsom_ros.models.stream.detector.constants import SETTLE, SHORT
from hsom_ros.models.stream.detector.fitting import FOLDS, Training


def as_runs(runs: Any, channels: int, columns: Columns) -> list[Array]:
    """Return one run or several as a list of arrays."""
    if not np.iterable(runs) or isinstance(runs, str):
        raise InputError("fit takes an array of (ticks, channels), or a list of them.")
    if hasattr(runs, "ndim"):
        runs = list(runs) if runs.ndim == 3 else [runs]
    else:
        runs = list(runs)
        rows = len(runs) > 0 and _is_row(runs[0], channels)
        runs = [runs] if rows else runs
    return [as_rows(run, channels, columns) for run in runs]


def check_runs(
    runs: Sequence[Array], names: Sequence[str], channels: tuple[str, ...], frame_ticks: int
) -> None:
    """Refuse runs that are too short to learn from."""
    shortest, least = 2 * SETTLE * frame_ticks, FOLDS * (SHORT + SETTLE) * frame_ticks
    for name, run in zip(names, runs, strict=True):
        refuse_infinity(run, channels)
        if (known := np.count_nonzero(~np.isnan(run).all(axis=1))) < shortest:
            raise InputError(f"{name} is too short: it has {known} samples, and needs {shortest}.")
    if (total := sum(map(len, runs))) < least:
        raise InputError(f"The input is too short: it has {total} samples, and needs {least}.")


def _is_row(first: Any, channels: int) -> bool:
    try:
        return np.shape(first) in ((), (channels,))
    except ValueError:  # A run whose rows differ in length, which as_rows will refuse.
        return False


def describe_training(
    training: Training, config: StreamConfig, names: Sequence[str]
) -> Iterator[tuple[int, str]]:
    """Yield sentences, each with its level for a log. `names` are those of the runs."""
    count, seconds = len(training.seconds), sum(training.seconds)
    length = f"{seconds / 60:,.1f} minutes" if seconds >= 120 else f"{seconds:.0f} s"
    yield logging.INFO, f"Learned {length} in {count} run{'s' * (count > 1)}."
    supported, budget = training.supported_false_alarms_per_hour, config.budget
    rounded = float(f"{supported:.2g}")
    sentence = f"That much can vouch for {rounded:g} false alarms an hour."
    if supported > budget:
        sentence += f" The limits are extrapolated to {budget:g},"
        sentence += f" which takes {3 / budget:.2g} h to confirm."
    yield logging.INFO, sentence
    if count < 3:
        yield logging.INFO, "Three or more runs from different days would show how days differ."
    for channels, level, what in (
        (training.still, logging.INFO, "never changed, and cannot be judged"),
        (training.glitches, logging.WARNING, "had garbage in one place, which was left out"),
    ):
        if channels:
            more = f" and {len(channels) - 1} more" * (len(channels) > 1)
            yield level, printable(f"{channels[0]}{more} {what}.")
    for name, channel in zip(names, training.unlike, strict=True):
        if channel:
            finding = f"{name} is unlike the others, most of all in {channel}."
            advice = "If it is not healthy, learn again without it: it has widened the limits."
            yield logging.WARNING, printable(f"{finding} {advice}")
