"""Telling a computer that cannot keep up from a sensor that misbehaves."""

import math
from typing import NamedTuple

from hsom_ros.streams.layout import SECOND, Layout

_MOST_FILLED = 3
_BEHIND_AFTER_SECONDS, _BEHIND_AFTER_SAMPLES = 0.005, 3
_FAR_BEHIND_SECONDS = 0.05
_SECONDS_TO_RECOVER = 3.0


class Delivery(NamedTuple):
    """What the middleware knows of a message."""

    lost: int | None  # Messages that were published before it and never came, if it can tell.
    waited: float  # Seconds in this process's queue.


class Overload:
    """A few lost samples go in as missing values, unless this process is behind.

    Then they are dropped ticks: making up a tick for each would deepen the overload, and would
    look like a failing sensor.
    """

    def __init__(self) -> None:
        self._noticed_at = self._heard_at = -math.inf

    def dropped(self, layout: Layout, delivery: Delivery, filled: int, now: float) -> int:
        """Return the ticks to drop before a message of the leading topic.

        `filled` is how many the sampler has made up for the gap before it.
        """
        timing, since, self._heard_at = layout.timings[0], now - self._heard_at, now
        period = timing.period / SECOND
        behind = delivery.waited > max(_BEHIND_AFTER_SECONDS, _BEHIND_AFTER_SAMPLES * period)
        far_behind = delivery.waited > _FAR_BEHIND_SECONDS
        lost = delivery.lost or 0
        if delivery.lost is None and not timing.stamped and period and behind and far_behind:
            # Nothing shows which messages the queue has shed, so any may follow a gap.
            lost = max(1, round(min(since, delivery.waited) / period) - 1)
        lost = round(lost * period * layout.rate) if layout.rate else lost
        # Without stamps, the sampler cannot see what a backlog has lost.
        dropping = (filled and behind) or filled > _MOST_FILLED or lost > filled
        if (dropping and behind) or far_behind:
            self._noticed_at = now
        return (lost or filled) if dropping else 0

    def is_recent(self, now: float) -> bool:
        """Return whether a silence may be only messages that have not been read yet."""
        return now - self._noticed_at < _SECONDS_TO_RECOVER
