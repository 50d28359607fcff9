"""The leading source's rhythm: when its samples are due, and what a late or early one means."""

import math
from typing import Protocol

from hsom_ros.streams.lanes import Lane
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.limits import MOST_MISSING
from hsom_ros.streams.notices import Notices

PULL = 0.1  # The share of a sample's lag by which the expected rhythm gives way.
DAY = 86_400 * SECOND


class Listener(Protocol):
    """What a `Beat` tells of, besides the times of samples."""

    def on_lost_sample(self, time: int, received: int) -> None: ...
    def on_silence(self) -> None: ...
    def on_skip(self) -> None: ...
    def on_jump(self, time: float) -> None: ...


class Beat:
    """Puts the leader's samples on one unbroken line of time, whatever its clocks do.

    Its stamps only tell how many samples were lost. While it is silent, receive time takes over.
    Times are on that line, in ns, unless they are called stamp or received.
    """

    def __init__(self, leader: Lane, layout: Layout, notices: Notices, listener: Listener) -> None:
        self._leader, self._notices, self._listener = leader, notices, listener
        self._pace, timing = layout.pace, leader.timing
        self.period = timing.period or SECOND
        self._longest_silence = max(DAY, 1000 * self.period)  # More is a clock being set.
        self._earliest = -0.5 * self.period
        self._widest_slack = layout.stale_after(self.period)
        self._slack = 0.6 * self.period + min(2 * timing.jitter, self._widest_slack)
        # Slight jitter needs less, and then a lone lost sample still shows.
        self._slack = min(self._slack, max(0.6 * self.period, 3 * timing.jitter))
        if not (timing.period and layout.rate):
            self._slack = self._widest_slack = math.inf
        room = MOST_MISSING * min(leader.share, 1) / max(32, len(layout.channels))
        self._most_lost = max(20, int(min(layout.config.longest_gap * SECOND / self.period, room)))

        self._due = 0.0  # Of the next sample.
        self._anchor = self.anchor_received = self._anchor_stamp = 0  # The last trusted sample.
        self.offset: int | None = None  # From stamps to the line.
        self._quiet_since: int | None = None  # Receive time.
        self.silent = False

    def take(self, stamp: int, received: int) -> int:
        """Return the time of the leader's next sample. A stamp of 0 is none."""
        offset = self.offset
        if stamp and offset is not None and stamp != self._anchor_stamp:
            time = stamp + offset
        else:
            time = self._time_of(received)
        lag = time - self._due
        if not self._earliest <= lag <= self._slack or self.silent:
            time = self._regain_rhythm(time, stamp, received)
            lag = time - self._due
        # The rhythm follows the earliest samples, as delay only ever makes a sample later.
        self._due += self.period + (lag if lag < 0 else PULL * lag)
        if not stamp or stamp != self._anchor_stamp or self.offset is None:
            self._anchor, self.anchor_received, self._anchor_stamp = time, received, stamp
            if stamp:
                self.offset = time - stamp
        self._quiet_since = None
        return time

    def wait(self, now: int) -> None:
        """Take a receive time at which the leader has sent nothing."""
        # Silence is timed from the first sign of life elsewhere, since a recorder that stalls
        # holds up every topic and loses nothing.
        if self._quiet_since is None:
            self._quiet_since = now
        elif now < self._quiet_since - SECOND:
            self.jump("The receive time", now - self._quiet_since, now)
        elif (ahead := self._time_of(now) - self._due) > self._longest_silence:
            self.jump("The receive time", int(ahead), now)
        elif self.silent or (
            (now - self._quiet_since) * min(self._pace, 1) > self._leader.patience
            and self._slack < math.inf
        ):
            if not self.silent:
                self._listener.on_silence()
            self.silent = True
            self._fill(self._time_of(now) - self._slack)

    def jump(self, clock: str, step: int, received: int) -> None:
        """Carry the line on across a `step` of some `clock`."""
        self._notices.say(
            f"{clock} jumped {'forward' if step > 0 else 'back'} by {abs(step) / SECOND:.4g} s, as "
            "when a bag loops or a clock is set. Short-term memory is cleared at each jump; "
            "what was learned is kept.",
            "jump",
        )
        elapsed = self._time_of(received) - self._due
        self._due += elapsed if 0 < elapsed < DAY else 0
        self._anchor, self.anchor_received, self._anchor_stamp = int(self._due), received, 0
        self.offset = self._quiet_since = None
        self._listener.on_jump(self._due)

    def _time_of(self, received: int) -> int:
        return self._anchor + int((received - self.anchor_received) * self._pace)

    def _regain_rhythm(self, time: int, stamp: int, received: int) -> int:
        """Deal with a sample that is out of step, and return its time."""
        was_silent, self.silent = self.silent, False
        topic, by_arrival = self._leader.timing.topic, self._time_of(received)
        lag = time - self._due
        if lag > self._slack:
            unexplained = time - by_arrival
            if unexplained > max(SECOND, 0.9 * lag, self._widest_slack):
                self.jump(f"The stamps of {topic}", unexplained, received)
                return self._anchor
            if lag > self._longest_silence:
                self.jump("The time", int(lag), received)
                return self._anchor
            if lag > self._leader.patience and not was_silent:
                self._listener.on_silence()
            self._fill(time)
        elif by_arrival < self._anchor - SECOND and not stamp:
            self.jump("The receive time", received - self.anchor_received, received)
            return self._anchor
        elif was_silent:  # The source was paused, and goes on from where it stopped.
            return max(time, int(self._due))
        else:  # It catches up, so what looked like a loss was a delay. Allow for that from now on.
            self._slack = min(self._slack - lag, max(self._slack, self._widest_slack))
        return time

    def _fill(self, until: float) -> None:
        """Tell of the samples that were due before `until`, and never came."""
        gap = until - self._due
        count, most = round(gap / self.period), self._most_lost
        for _ in range(min(count, most)):
            time = int(self._due)
            received = self.anchor_received + int((time - self._anchor) / self._pace)
            self._listener.on_lost_sample(time, received)
            self._due += self.period
        self._leader.counts.missing += max(count, 0) if self._leader.fresh else 0
        if count > most:
            self._due += (count - most) * self.period
            self._listener.on_skip()
            self._notices.say(
                f"Nothing came for {gap / SECOND:.4g} s. Of such a gap, the first "
                f"{most * self.period / SECOND:.3g} s count as missing and the rest is skipped.",
                "long gap",
            )
