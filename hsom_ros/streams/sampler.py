"""Messages in, ticks out."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from hsom_ros.core.errors import InputError
from hsom_ros.streams.choosing import choose_layout
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.fields import Shape, Values
from hsom_ros.streams.fitting import refit_layout
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.limits import TooLarge
from hsom_ros.streams.notices import Notices, TopicCounts, listed
from hsom_ros.streams.resampler import Resampler, Tick
from hsom_ros.streams.survey import TIMES_KEPT, Survey
from hsom_ros.streams.topics import UNREADABLE, TopicReader, parse_specs, topic_name

LOOK_FOR_STRAGGLERS = 3 * SECOND  # Added to the look while some topic has sent too little.
MOST_VALUES_SEEN = 2**22  # More end the look early.
ENOUGH = 3  # Messages that show a rhythm.


class Sampler:
    """Turns messages from rclpy or rosbags into rows of named channels on one clock.

    It first looks at the topics for `config.look` seconds, which fixes `layout`. The messages of
    the look make no ticks unless `keep_look` is set, as they would come late and all at once.

    Args:
        specs: Topics, as `/topic` or `/topic.field[2]`. By default, those of the given layout.
        layout: A recording's own layout. There is no look, and the same messages in the same order
            give the rows that `replay` gives. Receive times matter only for a leading topic that
            has no stamps or falls silent.
        saved: A model's layout (`Layout.of_model`). Its channels and rate are kept, and the look
            measures only how the topics arrive this time.

    Attributes:
        topics: The topics to subscribe to.
        notices: `notices.take()` gives the sentences that the user has not seen yet.
        counts: What has become of each topic's messages.
    """

    def __init__(
        self,
        specs: Sequence[str] = (),
        config: SamplerConfig | None = None,
        *,
        layout: Layout | None = None,
        saved: Layout | None = None,
        keep_look: bool = False,
    ) -> None:
        given = layout or saved
        self.specs = tuple(specs or (given.specs if given else ()))
        self.config = config or SamplerConfig()
        self.notices = Notices()
        self.counts: defaultdict[str, TopicCounts] = defaultdict(TopicCounts)
        reading = given.config if given else self.config
        self._readers = {
            topic: (TopicReader(topic, picks, reading, self.notices), self.counts[topic])
            for topic, picks in parse_specs(self.specs).items()
        }
        if not self._readers:
            raise InputError("No topic was given. Name one or more, such as /imu/data.")
        self.topics = list(self._readers)
        self._saved = saved
        self._keep_look = keep_look
        self._seen: list[tuple[Shape, Values, int, int]] = []
        self._values_seen = 0
        self._resampler = Resampler(layout, self.notices, self.counts) if layout else None

    @property
    def layout(self) -> Layout | None:
        """The channels' names and units and the rate. None until the look is over."""
        return self._resampler.layout if self._resampler else None

    @property
    def stale(self) -> list[str]:
        """The topics that have fallen silent, and count as missing now."""
        return self._resampler.stale if self._resampler else []

    def push(self, topic: str, type_name: str, message: Any, received: int) -> list[Tick]:
        """Take a message, received at `received` ns, and return the ticks that it completes.

        `InputError` means that the specs give nothing to learn, or that the topics do not fit the
        saved model. A message that is bad, or past a limit, is only counted and reported.
        """
        reader, counts = self._readers.get(topic) or self._readers[topic_name(topic)]
        counts.messages += 1
        counts.type, counts.received = type_name, received
        try:
            plan = reader.plan(type_name, message)
            stamp, values = plan.fetch(message)
        except UNREADABLE as error:
            if isinstance(error, InputError) and not isinstance(error, TooLarge):
                raise
            counts.unreadable += 1
            self.notices.say_unreadable(reader.topic, error)
            return self.advance(received)
        if (resampler := self._resampler) is None:
            self._seen.append((plan.shape, values, stamp, received))
            self._values_seen += len(values)
            return self.advance(received)
        resampler.feed(plan.shape, values, stamp, received)
        return resampler.take_ticks()

    def advance(self, now: int) -> list[Tick]:
        """Take the time by the receive clock, and return the ticks that silence has made.

        Call it ten times a second or so. There are no ticks before the first message.
        """
        if self._resampler:
            self._resampler.advance(now)
        elif self._seen and self._has_seen_enough(now):
            self._end_look()
        return self._resampler.take_ticks() if self._resampler else []

    def finish(self) -> list[Tick]:
        """End the input, and return the ticks of a look that it cut short."""
        if self._resampler is None and self._seen:
            self._keep_look = True
            self._end_look()
        if self._resampler is None:
            return []
        self._resampler.finish()
        return self._resampler.take_ticks()

    def diagnostics(self) -> dict[str, dict[str, Any]]:
        """Return each topic's counts as plain data, with whether it is stale now."""
        stale = self.stale
        return {t: {**dataclasses.asdict(c), "stale": t in stale} for t, c in self.counts.items()}

    def _has_seen_enough(self, now: int) -> bool:
        overtime = abs(now - self._seen[0][3]) - self.config.look * SECOND
        if overtime < 0:
            return len(self._seen) >= 5 * TIMES_KEPT or self._values_seen >= MOST_VALUES_SEEN
        sent = [self.counts[topic].messages for topic in self.topics]
        if overtime < LOOK_FOR_STRAGGLERS:
            return min(sent) >= ENOUGH and max(sent) >= 3 * ENOUGH
        return max(sent) >= ENOUGH

    def _end_look(self) -> None:
        seen, self._seen = self._seen, []
        by_shape = defaultdict(list)
        for shape, *sample in seen:
            by_shape[shape].append(sample)
        for reader, _ in self._readers.values():
            reader.report_unmet_picks()
        survey = Survey(whole=False)
        for shape, samples in by_shape.items():
            values, stamps, received = zip(*samples, strict=True)
            survey.add(shape, np.array(stamps), np.array(received), np.array(values, float))
        if self._saved:
            layout = refit_layout(self._saved, survey, self.config, self.notices)
        else:
            layout = choose_layout(survey, self.specs, self.config, self.notices)
            if unused := [topic for topic in self.topics if topic not in layout.topics]:
                self.notices.say(f"Going on without {listed(unused)}: no numbers came in time.")
        self._resampler = Resampler(layout, self.notices, self.counts)
        for sample_seen in seen:
            self._resampler.feed(*sample_seen)
        if not self._keep_look:
            self._resampler.discard_ticks()
