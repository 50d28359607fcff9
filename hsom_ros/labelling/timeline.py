"""A run's labels as spans of time."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array


class Labels(NamedTuple):
    """For each tick. Until a window has filled, the name is empty and the probability NaN."""

    names: Array
    probabilities: Array  # Of the likeliest label that was taught, also where the name is unknown.


class Timeline:
    """Joins each tick's label into spans, block by block."""

    def __init__(self) -> None:
        self._changes: list[tuple[float, str]] = []
        self._ticks: Counter[str] = Counter()

    def add(self, times: Array, names: Array) -> None:
        before = self._changes[-1][1] if self._changes else ""
        changed = np.flatnonzero(names != np.append(np.array([before], object), names[:-1]))
        self._changes += zip(times[changed].tolist(), names[changed], strict=True)
        self._ticks.update(names)

    def summary(self, end: float) -> dict[str, Any]:
        """Return each label's share of all ticks, and the spans. The run lasted until `end`."""
        ends = [*(start for start, _ in self._changes[1:]), end]
        total = self._ticks.total()
        return {
            "shares": {name: ticks / total for name, ticks in self._ticks.most_common() if name},
            "spans": [
                {"start": start, "end": end, "label": name}
                for (start, name), end in zip(self._changes, ends, strict=False)
                if name
            ],
        }
