"""Live messages into the sensor stage's ticks, with no middleware and no clock of its own."""

import math
from collections import defaultdict
from typing import Any

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.graphs.attach.overload import Backlog, Delivery
from hsom_ros.graphs.attach.stages import SensorStage
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.resampler import Tick

_BEHIND_SECONDS, _BEHIND_SAMPLES = 0.02, 3  # Less than any full queue holds.
_SKEW_SECONDS = 0.05
_TOO_LATE_SECONDS = 1.0
_SECONDS_TO_RECOVER = 1.0


class Intake:
    """Lost samples go in as missing values, unless this process is behind.

    Then they are dropped ticks, as making up a tick for each would deepen the overload. `received`
    is the time in ns by the clock that the robot goes by, and `now` in seconds by a steady one.
    """

    def __init__(self, stage: SensorStage, simulated_time: bool) -> None:
        self._stage, self._sampler, self._simulated = stage, stage.sampler, simulated_time
        self._backlogs: defaultdict[str, Backlog] = defaultdict(Backlog)
        self._behind_at = self._late_at = self._skewed_until = -math.inf
        self.unwatched: list[str] = []  # Named topics that have given the model no channel yet.
        self.turned_down = ""  # Why late channels have not joined the model.

    def take(
        self, topic: str, kind: str, message: Any, delivery: Delivery, received: int, now: float
    ) -> list[Tick]:
        waited, counts = self._backlogs[topic].waited(delivery, now), self._sampler.counts[topic]
        if not self._simulated:  # Or a backlog would seem a silence, and then a burst.
            received -= round(waited * SECOND)
        missing = counts.missing
        ticks = self._sampler.push(topic, kind, message, received)
        layout = self._sampler.layout
        if not layout or self._stage.paused:
            return []
        if waited > _TOO_LATE_SECONDS:
            self._late_at = now
        if waited > _SKEW_SECONDS and len(layout.topics) > 1:
            self._skewed_until = now + 2 * _SKEW_SECONDS
        period = layout.timings[0].period / SECOND
        leads = layout.timings[0].topic == topic
        if leads and waited > max(_BEHIND_SECONDS, _BEHIND_SAMPLES * period):
            self._behind_at = now
            filled = max(0, len(ticks) - 1) if counts.missing > missing else 0
            lost = round(delivery.lost * period * layout.rate) if layout.rate else delivery.lost
            if lost or filled:
                self._stage.drop(lost or filled)
                ticks = [tick._replace(seam=True) for tick in ticks[-1:]]
        return self._marked(ticks, now)

    def wait(self, received: int, now: float) -> list[Tick]:
        """Return the ticks that silence has made. In a backlog it may be only unread messages."""
        if now - self._behind_at < _SECONDS_TO_RECOVER:
            return []
        ticks = self._sampler.advance(received)
        return [] if self._stage.paused else self._marked(ticks, now)

    def follow_channels(self, received: int) -> Layout | None:
        """Give the model its first channels, or late ones. Return the layout, if it has changed."""
        stage, before = self._stage, self._stage.shared.layout
        if not before and self._sampler.layout:
            stage.shared.adopt(self._sampler.layout)
        elif not (stage.paused or stage.gathering):
            try:
                self._sampler.grow(received, self._add_channels)
            except InputError as error:
                self.turned_down = f"Late channels are not watched. {error}"
        if not (layout := stage.shared.layout) or layout is before:
            return None
        self.unwatched = [topic for topic in self._sampler.topics if topic not in layout.topics]
        return layout

    def _add_channels(self, layout: Layout) -> bool:
        if self._stage.frozen:
            old = self._stage.model.n_inputs
            watched = {channel.field for channel in layout.channels[:old]}
            if late := listed([c.name for c in layout.channels[old:] if c.field not in watched]):
                self.turned_down = f"Not watched, as the model is frozen without them: {late}."
            return False
        self._stage.grow(layout)
        self.turned_down = ""
        return True

    def is_late(self, now: float) -> bool:
        return now - self._late_at < _SECONDS_TO_RECOVER

    def _marked(self, ticks: list[Tick], now: float) -> list[Tick]:
        sensors = any(topic in self._sampler.sensors for topic in self.unwatched)
        self._stage.blind = sensors or self.is_late(now)
        # Queues empty at different speeds, so in a backlog the topics tell of different moments.
        return [tick._replace(seam=True) for tick in ticks] if now < self._skewed_until else ticks
