"""The sample clock: when the leading source's samples are due, and what a late one means."""

import math
from typing import Protocol

from hsom_ros.streams.diagnostics import WarningLog
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.limits import MOST_MISSING
from hsom_ros.streams.queues import SampleQueue

DAY = 86_400 * SECOND
PHASE_GAIN = 0.1  # The share of a late sample's lag by which the clock's phase follows it.
MOST_EARLY, MOST_LATE = 0.5, 0.6  # Periods off its due time at which a sample is out of step.


class ClockListener(Protocol):
    """The events of a `SampleClock`. `on_skip` is a gap too long to fill with missing samples."""

    def on_lost_sample(self, time: int, received: int) -> None: ...
    def on_silence(self) -> None: ...
    def on_skip(self) -> None: ...
    def on_jump(self, time: float) -> None: ...


class SampleClock:
    """Tracks the leader's phase, as a phase-locked loop does, to find lost samples and time jumps.

    It puts the samples on one continuous timeline, whatever their clocks do. Stamps only tell how
    many samples were lost. While the leader is silent, receive time takes over. Times are on the
    timeline, in ns, unless they are called stamp or received.
    """

    def __init__(
        self, leader: SampleQueue, layout: Layout, warning_log: WarningLog, listener: ClockListener
    ) -> None:
        self._leader, self._warning_log, self._listener = leader, warning_log, listener
        self._pace, timing = layout.pace, leader.timing
        self.period = timing.period or SECOND
        self._longest_silence = max(DAY, 1000 * self.period)  # More is a clock being set.
        self._earliest = -MOST_EARLY * self.period
        self._widest_tolerance = layout.stale_after(self.period)
        self._tolerance = MOST_LATE * self.period + min(2 * timing.jitter, self._widest_tolerance)
        # Slight jitter needs less, and then a lone lost sample still shows.
        self._tolerance = min(self._tolerance, max(MOST_LATE * self.period, 3 * timing.jitter))
        if not (timing.period and layout.rate):
            self._tolerance = self._widest_tolerance = math.inf
        # A gap is filled with missing samples up to `longest_gap`, as far as memory allows.
        room = MOST_MISSING * min(leader.samples_per_tick, 1) / max(32, len(layout.channels))
        self._most_lost = max(20, int(min(layout.config.longest_gap * SECOND / self.period, room)))

        self._due = 0.0  # Of the next sample.
        self._anchor = self.anchor_received = self._anchor_stamp = 0  # The last trusted sample.
        self.offset: int | None = None  # From stamps to the timeline.
        self._quiet_since: int | None = None  # Receive time.
        self.silent = False

    def on_sample(self, stamp: int, received: int) -> int:
        """Return the time of the leader's next sample. A stamp of 0 is none."""
        offset = self.offset
        if stamp and offset is not None and stamp != self._anchor_stamp:
            time = stamp + offset
        else:
            time = self._time_of(received)
        lag = time - self._due
        if not self._earliest <= lag <= self._tolerance or self.silent:
            time = self._resynchronize(time, stamp, received)
            lag = time - self._due
        # The phase follows the earliest samples, as delay only ever makes a sample later.
        self._due += self.period + (lag if lag < 0 else PHASE_GAIN * lag)
        if not stamp or stamp != self._anchor_stamp or self.offset is None:
            self._anchor, self.anchor_received, self._anchor_stamp = time, received, stamp
            if stamp:
                self.offset = time - stamp
        self._quiet_since = None
        return time

    def on_idle(self, now: int) -> None:
        """Note that the leader has sent nothing by receive time `now`, and report what is lost."""
        # Silence is timed from the first call here, and not from the last sample, since a
        # recorder that stalls holds up every topic and loses nothing.
        if self._quiet_since is None:
            self._quiet_since = now
        elif now < self._quiet_since - SECOND:
            self.jump("The receive time", now - self._quiet_since, now)
        elif (ahead := self._time_of(now) - self._due) > self._longest_silence:
            self.jump("The receive time", int(ahead), now)
        elif self.silent or (
            (now - self._quiet_since) * min(self._pace, 1) > self._leader.timeout
            and self._tolerance < math.inf
        ):
            if not self.silent:
                self._listener.on_silence()
            self.silent = True
            self._report_lost(self._time_of(now) - self._tolerance)

    def jump(self, clock: str, step: int, received: int) -> None:
        """Continue the timeline across a jump of `step` ns in the named `clock`."""
        self._warning_log.warn(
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

    def _resynchronize(self, time: int, stamp: int, received: int) -> int:
        """Explain an early or late sample as a jump, a loss or a delay, and return its time."""
        was_silent, self.silent = self.silent, False
        topic, by_arrival = self._leader.timing.topic, self._time_of(received)
        lag = time - self._due
        if lag > self._tolerance:
            unexplained = time - by_arrival  # A real loss shows in the receive time too.
            if unexplained > max(SECOND, 0.9 * lag, self._widest_tolerance):
                self.jump(f"The stamps of {topic}", unexplained, received)
                return self._anchor
            if lag > self._longest_silence:
                self.jump("The time", int(lag), received)
                return self._anchor
            if lag > self._leader.timeout and not was_silent:
                self._listener.on_silence()
            self._report_lost(time)
        elif by_arrival < self._anchor - SECOND and not stamp:
            self.jump("The receive time", received - self.anchor_received, received)
            return self._anchor
        elif was_silent:  # The source was paused, and goes on from where it stopped.
            return max(time, int(self._due))
        else:  # It catches up, so what looked like a loss was a delay. Allow for that from now on.
            self._tolerance = min(
                self._tolerance - lag, max(self._tolerance, self._widest_tolerance)
            )
        return time

    def _report_lost(self, until: float) -> None:
        """Report the samples that were due before `until`, and never came."""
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
            self._warning_log.warn(
                f"Nothing came for {gap / SECOND:.4g} s. Of such a gap, the first "
                f"{most * self.period / SECOND:.3g} s count as missing and the rest is skipped.",
                "long gap",
            )
