"""The latest position of each joint, and whether it can be trusted."""

import math
from collections.abc import Sequence

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import brief
from hsom_ros.graphs.crawler.config import CrawlerConfig


class JointReadings:
    """Joints are matched by name, and may come in separate messages. Times are steady seconds."""

    def __init__(self, config: CrawlerConfig) -> None:
        self._topic, self._stale_after = config.state_topic, config.stale_after
        self._places = {name: place for place, name in enumerate(config.limits.names)}
        self._positions = np.full(len(self._places), np.nan)
        self._measured_at = np.full(len(self._places), -np.inf)
        self._stamps = [0.0] * len(self._places)
        self._stamp_ages = [0.0] * len(self._places)
        self._offered: Sequence[str] | None = None

    def take(
        self,
        names: Sequence[str],
        positions: Sequence[float],
        stamp: float,
        received: float,
        stamp_age: float,
    ) -> None:
        """Note a message, whose stamp was `stamp_age` old when it was received.

        One that repeats its stamp is no news: its source has stopped.
        """
        self._offered = names if len(names) == len(positions) else []
        for name, position in zip(self._offered, positions, strict=False):
            if (place := self._places.get(name)) is not None:
                self._positions[place] = position
                if not stamp or stamp != self._stamps[place]:
                    # A stamp from the future is no better: that clock would hide a delay.
                    self._measured_at[place] = received - abs(stamp_age)
                    self._stamps[place], self._stamp_ages[place] = stamp, stamp_age

    def positions(self, now: float) -> Array:
        """Return each joint's position, or NaN where that is stale or not finite."""
        known = (now - self._measured_at <= self._stale_after) & np.isfinite(self._positions)
        return np.where(known, self._positions, np.nan)

    def trouble(self, now: float) -> str:
        """Return why the joints must hold, or nothing."""
        if self._offered is None:
            return f"Nothing has come on {self._topic}."
        for name, place in self._places.items():
            if math.isinf(self._measured_at[place]):
                offered = brief(list(self._offered)) if self._offered else "no joint"
                return f"{self._topic} gives no position of {name}. It gives that of {offered}."
            if abs(age := self._stamp_ages[place]) > self._stale_after:
                return (
                    f"The position of {name} comes stamped {abs(age):.1f} s in the "
                    f"{'past' if age > 0 else 'future'}, and stale_after is "
                    f"{self._stale_after:g} s. Remove the delay, or synchronise the clocks."
                )
            if now - self._measured_at[place] > self._stale_after:
                return f"The position of {name} is more than {self._stale_after:g} s old."
            if not math.isfinite(self._positions[place]):
                return f"The position of {name} is {self._positions[place]}."
        return ""
