"""Where the values of each shape of message go, and whether its stamps are in order."""

import math
from collections.abc import Callable
from operator import itemgetter
from typing import Literal

from hsom_ros.streams.fields import Shape, Values
from hsom_ros.streams.lanes import Lane
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.notices import Notices, TopicCounts, listed

Picker = Callable[[Values], Values]
# A stamp of 0 is a simulator that starts again, or after a date, a stamp that was left unset.
UNSET_AFTER = 10**8 * SECOND
LONGEST_LATE_RUN = 2  # More late messages than this in a row are a clock that was set back.


class Route:
    """The lanes that one shape of message feeds. `lanes[0]` is the one that sets the ticks."""

    def __init__(
        self, shape: Shape, lanes: list[Lane], layout: Layout, counts: TopicCounts, notices: Notices
    ) -> None:
        self.counts = counts
        self._topic = shape.topic
        self._notices = notices
        places = {field.name: i for i, field in enumerate(shape.fields)}
        fed = [lane for lane in lanes if any(name in places for name in lane.timing.fields)]
        self.followers = [(lane, _picker(lane, places)) for lane in fed if lane is not lanes[0]]
        self.leader = _picker(lanes[0], places) if lanes[0] in fed else None
        self.stamped = any(lane.timing.stamped for lane in fed)
        self._tolerance = max((2 * (n.timing.period + n.timing.jitter) for n in fed), default=0)
        known = layout.known_fields
        self.unplanned = {name: i for name, i in places.items() if name not in known}
        self.stamp = 0
        self.values: Values = ()
        self._late_run = 0
        self._late_after = 0

    def report_unplanned(self, values: Values) -> None:
        if names := [name for name, i in self.unplanned.items() if math.isfinite(values[i])]:
            self.unplanned = {n: i for n, i in self.unplanned.items() if n not in names}
            self._notices.say(
                f"Not used, as the channels were fixed without them: {listed(names)}. "
                "A new model, started while they are there, would include them."
            )

    def judge(self, stamp: int, values: Values) -> Literal["keep", "drop", "jump"]:
        """Decide on a message whose stamp is not after the newest one."""
        behind = self.stamp - stamp
        if not stamp and (not behind or behind > UNSET_AFTER):
            return "keep"  # It goes by its receive time.
        if not behind:
            self.counts.duplicates += 1
            # With other values it is a new sample, from a driver whose clock is coarse.
            same = all(
                a == b or (a != a and b != b) for a, b in zip(values, self.values, strict=True)
            )
            self.values = values
            return "drop" if same else "keep"
        if behind <= min(self._tolerance, SECOND):
            self.counts.late += 1
            return "keep"
        self._late_run = self._late_run + 1 if self._late_after == self.stamp else 1
        self._late_after = self.stamp
        if behind < SECOND and self._late_run <= LONGEST_LATE_RUN:
            self.counts.late += 1
            return "drop"
        self._late_after = 0
        return "jump"


def _picker(lane: Lane, places: dict[str, int]) -> Picker:
    wanted = [places.get(channel.field) for channel in lane.channels]
    if None in wanted:
        return lambda values: [math.nan if i is None else values[i] for i in wanted]
    first = places[lane.channels[0].field]
    if wanted == list(range(first, first + len(wanted))):
        return itemgetter(slice(first, first + len(wanted)))
    return itemgetter(*wanted)
