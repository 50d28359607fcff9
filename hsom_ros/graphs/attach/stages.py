"""The stage that turns live messages into ticks, with no middleware and no clock of its own."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.core.flags import ACCEPT, BLIND, CHECKPOINT, FROZEN, NEW_RUN, RESET
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.attach.overload import Backlog, Delivery
from hsom_ros.graphs.start import Start
from hsom_ros.graphs.stream_config import BUDGET
from hsom_ros.graphs.stream_stages import Growth, ModelStage, StreamStages, counting_accepts
from hsom_ros.replay.models import kept_layout
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.source import Source
from hsom_ros.runtime.stage import Stage
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.resampler import Tick
from hsom_ros.streams.sampler import Sampler
from hsom_ros.streams.sampler import prepare as prepare_sampler

_BEHIND_SECONDS, _BEHIND_SAMPLES = 0.02, 3  # Less than any full queue holds.
_SKEW_SECONDS = 0.05
_TOO_LATE_SECONDS = 1.0
_SECONDS_TO_RECOVER = 1.0


def build_stages(config: AttachConfig, start: Start | None) -> list[Stage]:
    rest = StreamStages(config, start, lossless=False)
    layout = kept_layout(rest.saved, rest.labeller, config.topics, config)
    sampler = Sampler(config.topics, config.sampler, saved=layout, growing=True)
    last = start.description if start and start.resumed else {}
    was_frozen = not last.get("learning", True)
    # A freeze by the service lasts until `unfreeze`; one by the setting, while that is given.
    frozen = config.frozen or (was_frozen and not last.get("started_frozen"))
    # One that was frozen already is warming up on what it has accepted, which it does frozen.
    if frozen and not was_frozen and rest.saved and rest.saved.warming_up:
        raise InputError(
            f"The saved model is still in its warm-up of {rest.saved.spans.warm_up} ticks, so "
            "frozen it could never raise an alarm. Let it learn for longer first."
        )
    budget = (rest.saved.config if rest.saved else config.model).budget
    rest.shared.adjust({BUDGET: budget, "mute": list(filter(None, config.mute))}, 0)
    return [SensorStage(sampler, rest, frozen, config.use_sim_time), *rest.layers, rest.monitor]


class SensorStage(ModelStage, Source):
    """Its node calls `take` and `wait`, and then `sample` for each tick that they return.

    Lost samples go in as missing values, unless this process is behind. Then they are dropped
    ticks, as making up a tick for each would deepen the overload. `received` is the time in ns by
    the clock that the robot goes by, and `now` in seconds by a steady one.
    """

    blind = False
    changes_while_frozen = True

    def __init__(self, sampler: Sampler, rest: StreamStages, frozen: bool, simulated: bool) -> None:
        def prepare() -> None:
            rest.prepare()
            prepare_sampler()

        super().__init__("sensor", [], ["input"], prepare)
        self.sampler, self.shared, self.frozen, self.owns = sampler, rest.shared, frozen, "front."
        self.labeller, self._simulated = rest.labeller, simulated
        self._backlogs: defaultdict[str, Backlog] = defaultdict(Backlog)
        self._behind_at = self._late_at = self._skewed_until = -math.inf
        self.unwatched: list[str] = []  # Named topics that have given the model no channel yet.
        self.turned_down = ""  # Why late channels have not joined the model.
        self._sent = self._dropped = self._accepts = 0
        self._next_flags = RESET | NEW_RUN
        self._changes: dict[str, Any] = {}

    @property
    def next_tick(self) -> int:
        return self._sent + self._dropped

    def take(
        self, topic: str, kind: Any, message: Any, delivery: Delivery, received: int, now: float
    ) -> list[Tick]:
        waited, counts = self._backlogs[topic].waited(delivery, now), self.sampler.counts[topic]
        if not self._simulated:  # Or a backlog would seem a silence, and then a burst.
            received -= round(waited * SECOND)
        missing = counts.missing
        ticks = self.sampler.push(topic, kind, message, received)
        layout = self.sampler.layout
        if not layout or self.paused:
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
                self.drop(lost or filled)
                ticks = [tick._replace(seam=True) for tick in ticks[-1:]]
        return self._marked(ticks, now)

    def wait(self, received: int, now: float) -> list[Tick]:
        """Return the ticks that silence has made. In a backlog it may be only unread messages."""
        if now - self._behind_at < _SECONDS_TO_RECOVER:
            return []
        ticks = self.sampler.advance(received)
        return [] if self.paused else self._marked(ticks, now)

    def follow_channels(self, received: int) -> Layout | None:
        """Give the model its first channels, or late ones. Return the layout, if it has changed."""
        before = self.shared.layout
        if not before and self.sampler.layout:
            self.shared.adopt(self.sampler.layout)
        elif not (self.paused or self.gathering):
            try:
                self.sampler.grow(received, self._add_channels)
            except InputError as error:
                self.turned_down = f"Late channels are not watched. {error}"
        if not (layout := self.shared.layout) or layout is before:
            return None
        self.unwatched = [topic for topic in self.sampler.topics if topic not in layout.topics]
        return layout

    def change(self, name: str, value: Any) -> None:
        self._changes[name] = value

    def apply_changes(self) -> bool:
        """Return whether any setting has changed. Other processes must follow before a tick."""
        if not self._changes or self.gathering:
            return False
        self.shared.adjust(self.adjustable | self._changes, self.shared.adjustments + 1)
        self._changes = {}
        self._wait_for_others()
        return True

    def _add_channels(self, layout: Layout) -> bool:
        if self.frozen:
            old = self.model.n_inputs
            watched = {channel.field for channel in layout.channels[:old]}
            if late := listed([c.name for c in layout.channels[old:] if c.field not in watched]):
                self.turned_down = f"Not watched, as the model is frozen without them: {late}."
            return False
        self._grow(layout)
        self.turned_down = ""
        return True

    def is_late(self, now: float) -> bool:
        return now - self._late_at < _SECONDS_TO_RECOVER

    def _marked(self, ticks: list[Tick], now: float) -> list[Tick]:
        sensors = any(topic in self.sampler.sensors for topic in self.unwatched)
        self.blind = sensors or self.is_late(now)
        # Queues empty at different speeds, so in a backlog the topics tell of different moments.
        return [tick._replace(seam=True) for tick in ticks] if now < self._skewed_until else ticks

    def sample(self, row: Array, stamp: float, seam: bool) -> Replies:
        tick = self.next_tick
        flags = self._next_flags | (RESET if seam else 0) | (FROZEN if self.frozen else 0)
        flags = self.flag_checkpoint(tick, flags)
        if self.shared.muted:
            row = np.array(row, float)
            row[self.shared.muted] = math.nan
        vector = self.shared.model.front.step(row, flags)
        flags |= BLIND if self.blind else 0
        self._accepts += bool(flags & ACCEPT)
        packet = Packet(self.run, tick, counting_accepts(flags, self._accepts), stamp, vector)
        self._next_flags = 0
        self._sent += 1
        if flags & CHECKPOINT:
            self.on_shard(self.shard(self.next_tick))
        return [("input", packet)]

    def _grow(self, layout: Layout) -> None:
        """Add the layout's new channels to the model. Other processes must do so before a tick."""
        model = self.shared.model
        self.shared.grow(layout, Growth(self.next_tick, model.front.ticks < model.spans.warm_up))
        self._wait_for_others()

    def _wait_for_others(self) -> None:
        if self.elsewhere:
            self.paused = True
            self.drop(0)

    def accept(self) -> None:
        self._next_flags |= ACCEPT

    def drop(self, ticks: int) -> None:
        """Pass over ticks that were lost. The next one is a seam, and so is not a surprise."""
        self._dropped += ticks
        self._next_flags |= RESET

    def counts(self) -> dict[str, int]:
        return {"ticks": self._sent, "dropped ticks": self._dropped}
