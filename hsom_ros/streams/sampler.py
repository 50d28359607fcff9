"""Messages in, ticks out."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams import meanings, plan, resampler, statistics
from hsom_ros.streams.channel_selection import choose_layout
from hsom_ros.streams.commands import is_command_topic
from hsom_ros.streams.compatibility import match_saved_layout
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.diagnostics import TopicCounts, WarningLog
from hsom_ros.streams.gathering import serialized
from hsom_ros.streams.gathering.objects import Objects
from hsom_ros.streams.gathering.serialized import MessageDefinition, Serialized
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.probe import FEWEST_MESSAGES, LateFieldProbe, ProbePeriod, WrapAndGrowthProbe
from hsom_ros.streams.resampler import Block, Resampler, Tick
from hsom_ros.streams.samples import merged
from hsom_ros.streams.topic_specs import parse_specs, topic_name
from hsom_ros.streams.topics import TopicReader

# A fifth of the shortest default warm-up. Slow topics wait so long for a sensor that has not come,
# since it may be far faster, and the rate cannot change later.
_SAMPLES_TO_WAIT = 60
_FIRST_ROW = np.zeros(1, np.int64)


class Sampler:
    """Turns messages from rclpy or rosbags into rows of named channels on one clock.

    It first probes the topics for `config.look` seconds, which fixes `layout`. The messages of that
    period make no ticks unless `keep_probe` is set, as they would come late and all at once.

    Args:
        specs: Topics, as `/topic` or `/topic.field[2]`. By default, those of the given layout.
        layout: A recording's own layout. There is no probe, and the same messages in the same order
            give the rows that `replay` gives. Receive times matter only for a leading topic that
            has no stamps or falls silent.
        saved: A model's layout (`Layout.of_model`). Its channels and rate are kept, and the probe
            measures only how the topics arrive this time.
        growing: Whether topics and fields may come late, or first wrap late, and be added by
            `grow`.

    Attributes:
        topics: The topics to subscribe to.
        sensors: Those of them that are not named as commands.
        notices: `notices.take()` gives the warnings that the user has not seen yet.
        counts: What has become of each topic's messages.
    """

    def __init__(
        self,
        specs: Sequence[str] = (),
        config: SamplerConfig | None = None,
        *,
        layout: Layout | None = None,
        saved: Layout | None = None,
        keep_probe: bool = False,
        growing: bool = False,
    ) -> None:
        given = layout or saved
        self.specs = tuple(specs or (given.specs if given else ()))
        self.config = config or SamplerConfig()
        self.notices = WarningLog()
        self.counts: defaultdict[str, TopicCounts] = defaultdict(TopicCounts)
        reading = given.config if given else self.config
        fields = [channel.field for channel in given.channels] if given else []
        self._pushed = 0
        self._readers = {
            topic: TopicReader(
                topic, picks, reading, self.notices, self.counts[topic], learned=fields, live=True
            )
            for topic, picks in parse_specs(self.specs).items()
        }
        if not self._readers:
            raise InputError("No topic was given. Name one or more, such as /imu/data.")
        self.topics = list(self._readers)
        self._saved = saved
        self._keep_probe = keep_probe
        self._probe, self._growing = ProbePeriod(self.config.look), growing
        self._late_probe: LateFieldProbe | None = None
        self._wrap_probe = WrapAndGrowthProbe()
        self.sensors = [topic for topic in self.topics if not is_command_topic(topic, reading)]
        learned = [topic for topic in self.topics if saved and topic in saved.topics]
        # A message on one of these starts the probe period.
        self._starters = (growing and (learned or self.sensors)) or self.topics
        self._resampler = Resampler(layout, self.notices, self.counts) if layout else None

    @property
    def layout(self) -> Layout | None:
        """The channels' names and units and the rate. None until the probe is over."""
        return self._resampler.layout if self._resampler else None

    @property
    def stale(self) -> list[str]:
        """The topics that have fallen silent, and count as missing now."""
        return self._resampler.stale if self._resampler else []

    def push(
        self, topic: str, type_name: str | MessageDefinition, message: Any, received: int
    ) -> list[Tick]:
        """Take a message, received at `received` ns, and return the ticks that it completes.

        If the message is still serialised, `type_name` is its type's `MessageDefinition`.

        `InputError` means that the specs give nothing to learn, or that the topics do not fit the
        saved model. A message that is bad, or past a limit, is only counted and reported.
        """
        reader = self._readers.get(topic) or self._readers[topic_name(topic)]
        self._pushed += 1
        times = np.array((received,), np.int64), np.array((self._pushed,))
        messages: plan.Messages = (
            Objects(type_name, [message], *times)
            if isinstance(type_name, str)
            else Serialized.of_one(type_name, message, *times)
        )
        reader.counts.type, reader.counts.received = messages.type, received
        batch = reader.read(messages, _FIRST_ROW)
        if not batch or not self._resampler:
            if batch and (self._probe.seen or reader.topic in self._starters):
                self._probe.add(batch[0])
            return self.advance(received)
        if self._late_probe:
            self._late_probe.add(batch[0])
            self._wrap_probe.add(batch[0].schema, batch[0].values)
        return self._ticks(self._resampler.feed(batch))

    def advance(self, now: int) -> list[Tick]:
        """Take the time by the receive clock, and return the ticks that silence has made.

        Call it ten times a second or so. There are no ticks before the first message.
        """
        if self._resampler:
            return self._ticks(self._resampler.advance(now))
        return self._end_probe() if self._has_seen_enough(now) else []

    def grow(self, now: int, agrees: Callable[[Layout], bool]) -> None:
        """Add the late fields that have been probed, if there are any and the caller `agrees`.

        Their channels come after the others. Fields that are turned down are offered again.
        A field that turns out to wrap or to grow gets new channels too, and its old one retires.
        """
        if not self._late_probe or not self._resampler:
            return
        before = self._resampler.layout
        if (layout := self._wrap_probe.take(now, before)) is not before and agrees(layout):
            self._resampler.extend(layout)
            self._late_probe = LateFieldProbe(layout, self.config.look)
            added = layout.channels[len(before.channels) :]
            self.notices.warn(
                f"{listed(list(dict.fromkeys(c.field for c in added)))} turned out to wrap or to "
                f"grow without end. Going on with {listed([c.name for c in added])} instead."
            )
        found = self._late_probe.take(now, self.notices)
        if not found or found[0] == self.layout:
            return
        layout, samples = found
        layout = dataclasses.replace(layout, specs=tuple(dict.fromkeys(layout.specs + self.specs)))
        if layout.channels == self._resampler.layout.channels or agrees(layout):
            self._resampler.extend(layout, samples)
            self._late_probe = LateFieldProbe(layout, self.config.look)

    def finish(self) -> list[Tick]:
        """End the input, and return the ticks of a probe period that it cut short."""
        ticks = []
        if self._resampler is None and self._probe.seen:
            self._keep_probe = True
            ticks = self._end_probe()
        return ticks + self._ticks(self._resampler.finish()) if self._resampler else []

    def diagnostics(self) -> dict[str, dict[str, Any]]:
        """Return each topic's counts as plain data, with whether it is stale now."""
        stale = self.stale
        return {t: {**dataclasses.asdict(c), "stale": t in stale} for t, c in self.counts.items()}

    def _ticks(self, full_blocks: Iterable[Block]) -> list[Tick]:
        assert self._resampler
        ticks = [tick for block in full_blocks for tick in block.ticks()]
        return ticks + self._resampler.take_ticks()

    def _has_seen_enough(self, now: int) -> bool:
        sent = [self.counts[topic].messages for topic in self.topics]
        lacking = any(not self.counts[topic].messages for topic in self.sensors)
        waits = self._growing and lacking and not self._saved
        return self._probe.is_over(now, sent, _SAMPLES_TO_WAIT if waits else FEWEST_MESSAGES)

    def _end_probe(self) -> list[Tick]:
        """Fix the layout from what the probe period saw, and start the resampler."""
        probe, self._probe = self._probe, ProbePeriod(self.config.look)
        for reader in self._readers.values():
            reader.report_unmet_picks()
        stats = probe.statistics()
        if self._saved:
            layout = match_saved_layout(self._saved, stats, self.config, self.notices)
        else:
            layout = choose_layout(stats, self.specs, self.config, self.notices)
            if unused := [topic for topic in self.topics if topic not in layout.topics]:
                why = " until it sends numbers" if self._growing else ": no numbers came in time"
                self.notices.warn(f"Going on without {listed(unused)}{why}.")
        self._resampler = Resampler(layout, self.notices, self.counts)
        if self._growing:
            self._late_probe = LateFieldProbe(layout, self.config.look)
            self._resampler.reports_unused = False
            for schema, values, *_ in probe.seen:
                self._wrap_probe.add(schema, values)
        ticks = self._ticks(self._resampler.feed(merged(probe.seen)))
        if not self._keep_probe:
            self._resampler.restart_time()
        return ticks if self._keep_probe else []


def prepare() -> None:
    """Compile all that a live message may need, so that none waits."""
    for module in (serialized, plan, meanings, statistics, resampler):
        module.prepare()
