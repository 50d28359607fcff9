"""The stretches of a run that had one status."""

from typing import NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.models.stream.detector.constants import SHARE_OF_BLAME
from hsom_ros.models.stream.detector.report import Status
from hsom_ros.models.stream.monitor import Reading


class StatusSpan(NamedTuple):
    """`start` is its first tick and `end` the first after it, counted from the run's first."""

    start: int
    end: int
    peak: float
    errors: Array  # For each channel, the sum of the squares of its gaps from what was expected.


class StatusSpans:
    """Takes a run a block at a time. A span may reach over many blocks."""

    def __init__(self) -> None:
        self.found: dict[Status, list[StatusSpan]] = {Status.UNFAMILIAR: [], Status.BLIND: []}
        self._ticks = self._judged = 0
        self._errors: Array | float = 0.0

    def add(self, rows: Array, readings: Reading) -> None:
        errors = np.fmax(np.square(rows - readings.expected), 0)  # A missing value has none.
        for status, spans in self.found.items():
            edges = np.flatnonzero(np.diff(readings.status == status, prepend=0, append=0))
            for first, last in edges.reshape(-1, 2).tolist():
                start, peak = self._ticks + first, float(readings.novelty[first:last].max())
                own = errors[first:last].sum(axis=0)
                if spans and spans[-1].end == start:
                    earlier = spans.pop()
                    start, peak, own = earlier.start, max(peak, earlier.peak), own + earlier.errors
                spans.append(StatusSpan(start, self._ticks + last, peak, own))
        judged = ~(readings.warming_up | readings.alarm)
        self._errors += errors[judged].sum(axis=0)
        self._judged += int(judged.sum())
        self._ticks += len(rows)

    def channels_of(self, span: StatusSpan) -> list[int]:
        """Return those that were further from expected than is usual in the run, the worst first.

        Deviations cannot tell, since the detector discounts the very channels that are new to it.
        """
        usual = self._errors * (span.end - span.start) / self._judged
        ratios = span.errors / np.maximum(usual, np.finfo(float).tiny)
        order = np.argsort(-ratios, kind="stable")
        excess = ratios[order] - 1
        return order[: max(1, np.count_nonzero(excess > SHARE_OF_BLAME * excess[0]))].tolist()
