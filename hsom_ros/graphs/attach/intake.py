"""Live messages into the sensor stage's ticks, with no middleware and no clock of its own."""

import math
from collections import defaultdict
from typing import Any

from hsom_ros.graphs.attach.overload import Backlog, Delivery
from hsom_ros.graphs.attach.stages import SensorStage
from hsom_ros.streams.choosing import COMMAND_NAME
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
        self.unwatched: list[str] = []  # Named topics that gave the model no channel.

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

    def adopt(self, layout: Layout) -> None:
        self._stage.shared.adopt(layout)
        self.unwatched = [topic for topic in self._sampler.topics if topic not in layout.topics]

    def is_late(self, now: float) -> bool:
        return now - self._late_at < _SECONDS_TO_RECOVER

    def _marked(self, ticks: list[Tick], now: float) -> list[Tick]:
        sensors = any(not COMMAND_NAME.search(topic) for topic in self.unwatched)
        self._stage.blind = sensors or self.is_late(now)
        # Queues empty at different speeds, so in a backlog the topics tell of different moments.
        return [tick._replace(seam=True) for tick in ticks] if now < self._skewed_until else ticks
