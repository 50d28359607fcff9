"""What a look at the input finds: each field's behaviour and each source's rhythm."""

import math
from typing import NamedTuple

import numpy as np

from hsom_ros.streams.fields import Field, Shape
from hsom_ros.streams.limits import LARGEST

TIMES_KEPT = 20_000  # Of each shape of message. A rhythm is plain long before that.


class Behaviour(NamedTuple):
    """How one field has moved. Steps are between consecutive samples."""

    samples: float
    low: float
    high: float
    rises: float
    falls: float
    net: float
    path: float
    longest_step: float
    fractions: float

    @property
    def span(self) -> float:
        return self.high - self.low if self.samples else 0.0


class ShapeSurvey:
    """Running figures for the messages of one shape, in bounded memory."""

    def __init__(self, width: int) -> None:
        self.messages = 0
        self.times = np.empty((0, 3), np.int64)  # Stamp, receive time, and 1 for an exact repeat.
        self._figures = np.zeros((len(Behaviour._fields), width))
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

    def behaviour(self, column: int) -> Behaviour:
        return Behaviour(*self._figures[:, column].tolist())


class Survey:
    """Takes blocks of samples. `whole` says that it sees all of a recording, not just its start."""

    def __init__(self, whole: bool) -> None:
        self.whole = whole
        self.shapes: dict[Shape, ShapeSurvey] = {}

    def add(
        self, shape: Shape, stamps: np.ndarray, received: np.ndarray, values: np.ndarray
    ) -> None:
        if shape not in self.shapes:
            self.shapes[shape] = ShapeSurvey(len(shape.fields))
        self.shapes[shape].add(stamps, received, values)

    def fields(self) -> dict[str, tuple[Field, Behaviour, tuple[Shape, ...]]]:
        """Return each field with its behaviour and the shapes that hold it, by topic."""
        found: dict[str, tuple[Field, Behaviour, tuple[Shape, ...]]] = {}
        for shape in sorted(self.shapes, key=lambda shape: shape.topic):
            for column, field in enumerate(shape.fields):
                behaviour = self.shapes[shape].behaviour(column)
                _, before, shapes = found.get(field.name, (field, behaviour, ()))
                fullest = before if before.samples >= behaviour.samples else behaviour
                found[field.name] = (
                    field,
                    fullest,
                    (*shapes, shape) if behaviour.samples else shapes,
                )
        return found

    def times(self, shapes: tuple[Shape, ...]) -> np.ndarray:
        """Return the kept times of these shapes together, in order of arrival."""
        surveys = [self.shapes[shape] for shape in shapes]
        if len(surveys) == 1:
            return surveys[0].times
        times = np.concatenate([survey.times for survey in surveys])
        end = min((s.times[-1, 1] for s in surveys if s.messages > TIMES_KEPT), default=math.inf)
        times = times[times[:, 1] <= end]
        return times[np.argsort(times[:, 1], kind="stable")]
