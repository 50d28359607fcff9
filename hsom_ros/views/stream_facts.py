"""What the live view shows of a stream."""

import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from hsom_ros.common.text import listed
from hsom_ros.core.flags import FROZEN
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.streams.diagnostics import TopicCounts
from hsom_ros.views.activity import Activity
from hsom_ros.views.terminal import show

FRAME_SECONDS = 0.5
_FRAMES_OF_NOVELTY = 120
_ALARMS_SHOWN, _TOPICS_SHOWN = 4, 5
_LONGEST_TEXT = 200


def show_topics(
    rates: Mapping[str, float], counts: Mapping[str, TopicCounts], trouble: str
) -> None:
    names = sorted(rates, key=lambda name: rates[name] > 0)[:_TOPICS_SHOWN]  # Silent ones first.
    topics = [(name[:_LONGEST_TEXT], rates[name], counts[name].missing) for name in names]
    show("sensor", topics=topics, others=len(rates) - len(names), trouble=trouble[:_LONGEST_TEXT])


class MonitorView:
    """Gathers each tick's reading, and shows them a frame at a time."""

    def __init__(self, model: StreamModel) -> None:
        self.model, self._activity = model, Activity(model.layers)
        self._novelty: deque[float] = deque(maxlen=_FRAMES_OF_NOVELTY)  # Each frame's highest.
        self._highest, self._had_alarm = 0.0, False
        self._began: deque[str] = deque(maxlen=_ALARMS_SHOWN)  # Of this run's alarms only.
        self._alarms: list[tuple[Any, ...]] = []
        self._reading: Reading | None = None
        self._faults, self._flags, self._heard_at = 0, 0, 0.0

    def note(self, reading: Reading, flags: int) -> None:
        self._activity.note(reading.winners.tolist())
        self._highest = max(self._highest, reading.novelty)
        faults = self.model.monitor.faults if reading.alarm else 0
        if faults > self._faults:
            self._began.appendleft(time.strftime("%H:%M:%S"))
        self._had_alarm |= bool(faults or self._faults)
        self._faults = faults
        self._reading, self._flags, self._heard_at = reading, flags, time.monotonic()

    def show(self) -> None:
        model, reading = self.model, self._reading
        assert reading
        self._novelty.append(round(self._highest, 2))
        if self._had_alarm:
            self._alarms = self._latest_alarms()
        self._highest, self._had_alarm = reading.novelty, False
        status = reading.status.name.replace("_", " ").capitalize()
        if time.monotonic() - self._heard_at > max(1.0, 3 / (model.rate or 1)):
            status = "No tick is coming"
        name = model.state_names.get(reading.state, "")[:_LONGEST_TEXT]
        show(
            "monitor",
            status=status,
            learning=not self._flags & FROZEN,
            novelty=list(self._novelty),
            state=f"{reading.state} {name}" if reading.state >= 0 else "none yet",
            activity=self._activity.take_facts(),
            alarms=self._alarms,
        )

    def _latest_alarms(self) -> list[tuple[Any, ...]]:
        rate = self.model.rate or 1
        return [
            (
                began,
                None if alarm.end is None else (alarm.end - alarm.start) / rate,
                alarm.peak,
                alarm.cause,
                listed(list(alarm.channels))[:_LONGEST_TEXT],
            )
            for began, alarm in zip(self._began, reversed(self.model.alarms), strict=False)
        ]
