"""Watching live messages for a moment, to choose channels from them."""

import math
from collections import Counter, defaultdict

import numpy as np

from hsom_ros.streams.choosing import extend_layout, may_wrap, replace_channels
from hsom_ros.streams.fields import Sample, Shape, Values
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.notices import Notices
from hsom_ros.streams.survey import TIMES_KEPT, ShapeSurvey, Survey

LOOK_FOR_STRAGGLERS = 3 * SECOND  # Added to the look while some topic has sent too little.
MOST_VALUES_SEEN = 2**22  # More end the look early.
ENOUGH = 3  # Messages that show a rhythm.
SURVEY_PERIOD = SECOND // 20  # In this time, no angle gets far past where it wraps.
MOST_WAITING = 1000  # Messages of one shape, should nobody ask.


class Look:
    """Lasts `seconds` from the first message of the topic that comes last."""

    def __init__(self, seconds: float) -> None:
        self.seen: list[Sample] = []
        self._span, self._values_seen = seconds * SECOND, 0
        self._topics: set[str] = set()
        self._began = 0

    def add(self, sample: Sample) -> None:
        self.seen.append(sample)
        if sample[0].topic not in self._topics:
            self._topics.add(sample[0].topic)
            self._began = sample[3]
        self._values_seen += len(sample[1])

    def is_over(self, now: int, sent: list[int], least: int) -> bool:
        """`sent` counts each topic's messages. Without a rhythm in all, one needs `least`."""
        if not self.seen:
            return False
        if len(self.seen) >= 5 * TIMES_KEPT or self._values_seen >= MOST_VALUES_SEEN:
            return True
        overtime = abs(now - self._began) - self._span
        if overtime >= 0 and min(sent) >= ENOUGH and max(sent) >= 3 * ENOUGH:
            return True
        return overtime >= LOOK_FOR_STRAGGLERS and max(sent) >= least

    def survey(self) -> Survey:
        by_shape, survey = defaultdict(list), Survey(whole=False)
        for shape, *sample in self.seen:
            by_shape[shape].append(sample)
        for shape, samples in by_shape.items():
            values, stamps, received = zip(*samples, strict=True)
            survey.add(shape, np.array(stamps), np.array(received), np.array(values, float))
        return survey


class LateLook:
    """Starts a look at each topic that sends numbers which `layout` has not seen."""

    def __init__(self, layout: Layout, seconds: float) -> None:
        self._layout, self._seconds = layout, seconds
        self._known = layout.known_fields
        self._unknown: dict[Shape, list[int]] = {}
        self._look, self._sent = Look(seconds), Counter[str]()

    def add(self, sample: Sample) -> None:
        shape, values = sample[:2]
        if (unknown := self._unknown.get(shape)) is None:
            unknown = [i for i, field in enumerate(shape.fields) if field.name not in self._known]
            self._unknown[shape] = unknown
        if shape.topic in self._sent or (
            unknown and any(math.isfinite(values[i]) for i in unknown)
        ):
            self._sent[shape.topic] += 1
            self._look.add(sample)

    def take(self, now: int, notices: Notices) -> tuple[Layout, list[Sample]] | None:
        """If a look is over, return the layout with what it found, and the messages that it saw."""
        look = self._look
        if not look.is_over(now, list(self._sent.values()), least=1):
            return None
        self._look, self._sent = Look(self._seconds), Counter()
        return extend_layout(self._layout, look.survey(), notices), look.seen


class LongLook:
    """Goes on surveying angles and positions, since few wrap or travel within the first look."""

    def __init__(self) -> None:
        self._columns: dict[Shape, list[int]] = {}
        self._waiting: dict[Shape, list[Values]] = {}
        self._surveys: dict[Shape, ShapeSurvey] = {}
        self._surveyed_at = 0

    def add(self, shape: Shape, values: Values) -> None:
        if (columns := self._columns.get(shape)) is None:
            columns = [i for i, f in enumerate(shape.fields) if may_wrap(f) or f.role == "place"]
            self._columns[shape] = columns
        if columns:
            waiting = self._waiting.setdefault(shape, [])
            waiting.append(values)
            if len(waiting) > MOST_WAITING:
                self._survey(shape)

    def take(self, now: int, layout: Layout) -> Layout:
        """Return `layout`, with other channels for the fields that have outgrown theirs."""
        if abs(now - self._surveyed_at) < SURVEY_PERIOD:
            return layout
        self._surveyed_at = now
        raw = {channel.field for channel in layout.channels if channel.form in ("value", "angle")}
        moves = []
        for shape in list(self._waiting):
            survey = self._survey(shape)
            for place, column in enumerate(self._columns[shape]):
                if shape.fields[column].name in raw:
                    moves.append((shape.fields[column], survey.behaviour(place)))
        return replace_channels(layout, moves)

    def _survey(self, shape: Shape) -> ShapeSurvey:
        values = np.array(self._waiting.pop(shape), float)[:, self._columns[shape]]
        if shape not in self._surveys:
            self._surveys[shape] = ShapeSurvey(values.shape[1])
        self._surveys[shape].add_values(values)
        return self._surveys[shape]
