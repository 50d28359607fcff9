"""Probe periods: watching live messages for a moment, to choose channels from them.

Each sample here is a block of one.
"""

from collections import Counter

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.streams.channel_selection import extend_layout, may_wrap, replace_channels
from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.fields import Schema
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.samples import Samples, merged
from hsom_ros.streams.statistics import TIMES_KEPT, InputStatistics, SchemaStatistics

EXTRA_WAIT = 3 * SECOND  # Added to the probe while some topic has sent too little.
MOST_SAMPLES_SEEN, MOST_VALUES_SEEN = 5 * TIMES_KEPT, 2**22  # More end it early, to bound memory.
FEWEST_MESSAGES = 3  # The fewest messages that show a period.
CHECK_PERIOD = SECOND // 20  # In this time, no angle gets far past where it wraps.
MOST_WAITING = 1000  # Messages of one schema. It bounds memory if `take` is never called.


class ProbePeriod:
    """Collects samples until `seconds` after the first message of the topic that comes last."""

    def __init__(self, seconds: float) -> None:
        self.seen: list[Samples] = []
        self._span, self._values_seen = seconds * SECOND, 0
        self._topics: set[str] = set()
        self._began = 0

    def add(self, sample: Samples) -> None:
        self.seen.append(sample)
        if sample.schema.topic not in self._topics:
            self._topics.add(sample.schema.topic)
            self._began = int(sample.received[0])
        self._values_seen += sample.values.size

    def is_over(self, now: int, sent: list[int], least: int) -> bool:
        """Say whether enough has been seen. `sent` counts each topic's messages.

        If some topic has sent too few to time, it waits longer, and until one has sent `least`.
        """
        if not self.seen:
            return False
        if len(self.seen) >= MOST_SAMPLES_SEEN or self._values_seen >= MOST_VALUES_SEEN:
            return True
        overtime = abs(now - self._began) - self._span
        if overtime >= 0 and min(sent) >= FEWEST_MESSAGES and max(sent) >= 3 * FEWEST_MESSAGES:
            return True
        return overtime >= EXTRA_WAIT and max(sent) >= least

    def statistics(self) -> InputStatistics:
        stats = InputStatistics(whole=False)
        for samples in merged(self.seen):
            stats.add(samples)
        return stats


class LateFieldProbe:
    """Starts a probe period when a topic sends fields that `layout` does not know."""

    def __init__(self, layout: Layout, seconds: float) -> None:
        self._layout, self._seconds = layout, seconds
        self._known = layout.known_fields
        self._unknown: dict[Schema, list[int]] = {}
        self._probe, self._sent = ProbePeriod(seconds), Counter[str]()

    def add(self, sample: Samples) -> None:
        schema, values = sample[:2]
        if (unknown := self._unknown.get(schema)) is None:
            unknown = [i for i, field in enumerate(schema.fields) if field.name not in self._known]
            self._unknown[schema] = unknown
        if schema.topic in self._sent or (unknown and np.isfinite(values[0, unknown]).any()):
            self._sent[schema.topic] += 1
            self._probe.add(sample)

    def take(self, now: int, warning_log: WarningLog) -> tuple[Layout, list[Samples]] | None:
        """If a probe is over, return the layout with its new channels, and its samples."""
        probe = self._probe
        if not probe.is_over(now, list(self._sent.values()), least=1):
            return None
        self._probe, self._sent = ProbePeriod(self._seconds), Counter()
        return extend_layout(self._layout, probe.statistics(), warning_log), probe.seen


class WrapAndGrowthProbe:
    """Goes on watching angles and positions, since few wrap or travel far in the first probe."""

    def __init__(self) -> None:
        self._columns: dict[Schema, list[int]] = {}
        self._waiting: dict[Schema, list[Array]] = {}
        self._stats: dict[Schema, SchemaStatistics] = {}
        self._checked_at = 0

    def add(self, schema: Schema, values: Array) -> None:
        if (columns := self._columns.get(schema)) is None:
            columns = [i for i, f in enumerate(schema.fields) if may_wrap(f) or f.role == "place"]
            self._columns[schema] = columns
        if columns:
            waiting = self._waiting.setdefault(schema, [])
            waiting.append(values)
            if len(waiting) > MOST_WAITING:
                self._update_stats(schema)

    def take(self, now: int, layout: Layout) -> Layout:
        """Return `layout`, with new channels for the fields that have wrapped or grown."""
        if abs(now - self._checked_at) < CHECK_PERIOD:
            return layout
        self._checked_at = now
        raw = {channel.field for channel in layout.channels if channel.form in ("value", "angle")}
        candidates = []
        for schema in list(self._waiting):
            stats = self._update_stats(schema)
            for place, column in enumerate(self._columns[schema]):
                if schema.fields[column].name in raw:
                    candidates.append((schema.fields[column], stats.field_stats(place)))
        return replace_channels(layout, candidates)

    def _update_stats(self, schema: Schema) -> SchemaStatistics:
        values = np.concatenate(self._waiting.pop(schema))[:, self._columns[schema]]
        if schema not in self._stats:
            self._stats[schema] = SchemaStatistics(values.shape[1])
        self._stats[schema].add_values(values)
        return self._stats[schema]
