"""Running statistics of the input, from which its channels and its rate are chosen."""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.streams.fields import Field, Schema
from hsom_ros.streams.limits import LARGEST
from hsom_ros.streams.samples import Samples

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
    increments: float  # The number of steps of exactly +1.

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
        self._figures[1:3] = [[np.inf], [-np.inf]]
        self._last = np.full(width, np.nan)

    def add(self, stamps: Array, received: Array, values: Array) -> None:
        moved = self.add_values(values)
        if len(self.times) < TIMES_KEPT:
            repeats = (np.diff(stamps, prepend=-1) == 0) & ~moved
            fresh = np.column_stack([stamps, received, repeats])
            self.times = np.concatenate([self.times, fresh])[:TIMES_KEPT]

    def add_values(self, values: Array) -> Array:
        """Take the values alone, and return whether each row differs from the one before."""
        moved = np.empty(len(values), bool)
        _add_up(np.ascontiguousarray(values), self._last, self._figures, moved)
        self.messages += len(values)
        return moved

    def field_stats(self, column: int) -> FieldStatistics:
        return FieldStatistics(*self._figures[:, column].tolist())


class InputStatistics:
    """Takes blocks of samples. `whole` says that it sees all of a recording, not just its start."""

    def __init__(self, whole: bool) -> None:
        self.whole = whole
        self.schemas: dict[Schema, SchemaStatistics] = {}

    def add(self, samples: Samples) -> None:
        schema, values, stamps, received, _ = samples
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

    def times(self, schemas: tuple[Schema, ...]) -> Array:
        """Return the kept times of these schemas together, in order of arrival."""
        all_stats = [self.schemas[schema] for schema in schemas]
        if len(all_stats) == 1:
            return all_stats[0].times
        times = np.concatenate([stats.times for stats in all_stats])
        end = min((s.times[-1, 1] for s in all_stats if s.messages > TIMES_KEPT), default=math.inf)
        times = times[times[:, 1] <= end]
        return times[np.argsort(times[:, 1], kind="stable")]


@kernel(nogil=True)
def _add_up(values: Array, last: Array, figures: Array, moved: Array) -> None:
    """Update `figures`, whose rows are the fields of `FieldStatistics`."""
    for row in range(len(values)):
        moves = False
        for i in range(len(last)):
            value = values[row, i] if abs(values[row, i]) < LARGEST else np.nan
            step = value - last[i]
            step, last[i] = step if step == step else 0.0, value
            figures[0, i] += value == value
            figures[1, i] = value if value < figures[1, i] else figures[1, i]
            figures[2, i] = value if value > figures[2, i] else figures[2, i]
            figures[3, i] += step > 0
            figures[4, i] += step < 0
            figures[5, i] += step
            figures[6, i] += abs(step)
            figures[7, i] = max(figures[7, i], abs(step))
            figures[8, i] += value > np.floor(value)
            figures[9, i] += step == 1
            moves |= step != 0
        moved[row] = moves


def prepare() -> None:
    """Compile now, so that the end of a live probe does not wait."""
    SchemaStatistics(1).add_values(np.zeros((1, 1)))
