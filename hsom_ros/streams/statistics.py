"""Running statistics of the input, from which its channels and its rate are chosen."""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros.streams.fields import Field, Schema
from hsom_ros.streams.limits import LARGEST

TIMES_KEPT = 20_000  # For each schema. A period is plain long before that.


class FieldStatistics(NamedTuple):
    """How one field has moved. Steps are between consecutive samples."""

    samples: float  # How many were not missing.
    low: float
    high: float
    rises: float  # The number of steps up.
    falls: float
    net: float  # The sum of the steps.
    path: float  # The sum of their sizes.
    longest_step: float
    fractions: float  # The number of values that are not whole.

    @property
    def span(self) -> float:
        return self.high - self.low if self.samples else 0.0


class SeenField(NamedTuple):
    """A field of the input, with the schemas in which it had values."""

    field: Field
    stats: FieldStatistics
    schemas: tuple[Schema, ...]


class SchemaStatistics:
    """Running statistics of the messages of one schema, in bounded memory."""

    def __init__(self, width: int) -> None:
        self.messages = 0
        self.times = np.empty((0, 3), np.int64)  # Stamp, receive time, and 1 for an exact repeat.
        self._figures = np.zeros((len(FieldStatistics._fields), width))
        self._figures[1:3] = np.nan
        self._last = np.full((1, width), np.nan)

    def add(self, stamps: np.ndarray, received: np.ndarray, values: np.ndarray) -> None:
        steps = self.add_values(values)
        if len(self.times) < TIMES_KEPT:
            repeats = (np.diff(stamps, prepend=-1) == 0) & ~steps.any(1)
            fresh = np.column_stack([stamps, received, repeats])
            self.times = np.concatenate([self.times, fresh])[:TIMES_KEPT]

    def add_values(self, values: np.ndarray) -> np.ndarray:
        """Take the values alone, and return their steps."""
        known = np.abs(values) < LARGEST
        values = np.where(known, values, np.nan)
        steps = np.diff(values, axis=0, prepend=self._last)
        steps[np.isnan(steps)] = 0
        sizes = np.abs(steps)
        count, low, high, rises, falls, net, path, longest_step, fractions = self._figures
        count += known.sum(0)
        np.fmin(low, np.fmin.reduce(values), out=low)
        np.fmax(high, np.fmax.reduce(values), out=high)
        rises += (steps > 0).sum(0)
        falls += (steps < 0).sum(0)
        net += steps.sum(0)
        path += sizes.sum(0)
        np.maximum(longest_step, sizes.max(0), out=longest_step)
        fractions += (values > np.floor(values)).sum(0)
        self._last = values[-1:].copy()
        self.messages += len(values)
        return steps

    def field_stats(self, column: int) -> FieldStatistics:
        return FieldStatistics(*self._figures[:, column].tolist())


class InputStatistics:
    """Takes blocks of samples. `whole` says that it sees all of a recording, not just its start."""

    def __init__(self, whole: bool) -> None:
        self.whole = whole
        self.schemas: dict[Schema, SchemaStatistics] = {}

    def add(
        self, schema: Schema, stamps: np.ndarray, received: np.ndarray, values: np.ndarray
    ) -> None:
        if schema not in self.schemas:
            self.schemas[schema] = SchemaStatistics(len(schema.fields))
        self.schemas[schema].add(stamps, received, values)

    def fields(self) -> dict[str, SeenField]:
        """Return the fields by name, in order of topic. Statistics are of the fullest schema."""
        found: dict[str, SeenField] = {}
        for schema in sorted(self.schemas, key=lambda schema: schema.topic):
            for column, field in enumerate(schema.fields):
                field_stats = self.schemas[schema].field_stats(column)
                _, before, schemas = found.get(field.name, (field, field_stats, ()))
                fullest = before if before.samples >= field_stats.samples else field_stats
                schemas = (*schemas, schema) if field_stats.samples else schemas
                found[field.name] = SeenField(field, fullest, schemas)
        return found

    def times(self, schemas: tuple[Schema, ...]) -> np.ndarray:
        """Return the kept times of these schemas together, in order of arrival."""
        all_stats = [self.schemas[schema] for schema in schemas]
        if len(all_stats) == 1:
            return all_stats[0].times
        times = np.concatenate([stats.times for stats in all_stats])
        end = min((s.times[-1, 1] for s in all_stats if s.messages > TIMES_KEPT), default=math.inf)
        times = times[times[:, 1] <= end]
        return times[np.argsort(times[:, 1], kind="stable")]
