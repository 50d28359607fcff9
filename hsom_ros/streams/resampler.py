"""Samples from several sources onto one clock."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from hsom_ros.streams.fields import Shape, Values
from hsom_ros.streams.lanes import Lane
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.notices import Notices, TopicCounts, listed
from hsom_ros.streams.routes import Route

PULL = 0.1  # The share of a sample's lag by which the expected rhythm gives way.
DAY = 86_400 * SECOND


class Tick(NamedTuple):
    """One row of channel values, in which NaN is missing. Times are in ns."""

    stamp: int  # By the source's clock, which may jump.
    row: np.ndarray
    seam: bool  # Whether a jump in time or a long gap lies just before it.
    time: int  # Since the first tick. It always rises.
    received: int


class Block(NamedTuple):
    """Consecutive ticks: the fields of `Tick`, as arrays."""

    stamps: np.ndarray
    rows: np.ndarray
    seams: np.ndarray
    times: np.ndarray
    received: np.ndarray


def block_rows(width: int) -> int:
    """Return how many ticks make a block: enough to be quick, and few enough to stay in cache."""
    return max(64, min(8192, 2**16 // width))


class Resampler:
    """Makes ticks from samples, given a layout.

    The fastest source leads: each of its samples is one tick, at once. A fixed grid would beat
    against its jitter. Its stamps only tell how many samples were lost, and those become ticks of
    missing values. The other sources are joined in order of arrival, so their clocks do not
    matter. While the leader is silent, receive time keeps the ticks going.
    """

    def __init__(
        self, layout: Layout, notices: Notices, counts: defaultdict[str, TopicCounts]
    ) -> None:
        self.layout = layout
        self.ticks = 0
        self.seams = 0
        self._notices = notices
        self._counts = counts
        self._lanes = [Lane(timing, layout, counts[timing.topic]) for timing in layout.timings]
        self._leader, *self._followers = self._lanes
        self._routes: dict[Shape, Route] = {}
        made = [channel for lane in self._lanes for channel in lane.outputs]
        self._absent = (math.nan,) * (len(layout.channels) - len(made))
        places = {channel: i for i, channel in enumerate(made)}
        self._width = len(layout.channels)
        self._order = np.array([places.get(channel, len(made)) for channel in layout.channels])

        timing = self._leader.timing
        self._period = timing.period or SECOND
        self._longest_silence = max(DAY, 1000 * self._period)  # More is a clock being set.
        self._earliest = -0.5 * self._period
        self._widest_slack = max(layout.config.stale * SECOND, 4 * self._period)
        self._slack = 0.6 * self._period + min(2 * timing.jitter, self._widest_slack)
        if not (timing.period and layout.rate):
            self._slack = self._widest_slack = math.inf
        self._one_to_one = self._leader.share == 1 and not self._leader.pooled
        self._leader.pooled = self._leader.pooled or self._leader.share > 1
        self._least_step = max(1000, int(self._period * min(self._leader.share, 1) / 100))
        if self._leader.share < 1:
            notices.say(
                f"{timing.topic} comes at {SECOND / self._period:.3g} Hz, below the tick rate of "
                f"{layout.rate:g} Hz, so its samples are repeated."
            )

        # Times on the unbroken line that ticks lie on, unless they are called stamp or received.
        self._started = False
        self._due = 0.0  # Of the leader's next sample.
        self._anchor = self._anchor_received = self._anchor_stamp = 0  # Its last trusted sample.
        self._offset: int | None = None  # From its stamps to the line.
        self._quiet_since: int | None = None  # Receive time.
        self._silent = False
        self._credit = min(0.0, 1 - 1 / self._leader.share)  # Toward the next tick.
        self._last_time = -DAY
        self._origin: int | None = None
        self._seam = False
        self._settling_until = -math.inf
        self.waiting: list[float] = []  # The rows of the ticks that have not been taken.
        self._marks: list[int] = []  # Stamp, seam, time and receive time of each waiting tick.

    @property
    def stale(self) -> list[str]:
        """The topics that count as missing now, having fallen silent."""
        lanes = [lane for lane in self._followers if lane.stale] + [self._leader] * self._silent
        return sorted({lane.timing.topic for lane in lanes})

    def feed(self, shape: Shape, values: Values, stamp: int, received: int) -> None:
        """Take one message's values. The caller counts the message."""
        route = self._routes.get(shape) or self._add_route(shape, received)
        if route.unplanned:
            route.report_unplanned(values)
        if not route.stamped or stamp < 0:
            stamp = 0
        elif stamp > route.stamp:
            route.stamp, route.values = stamp, values
        else:
            verdict = route.judge(stamp, values)
            if verdict == "drop":
                self._notice_silence(received)
                return
            if verdict == "jump":
                self._jump(f"The stamps of {shape.topic}", stamp - route.stamp, received)
                route.stamp, route.values = stamp, values
        for lane, pick in route.followers:
            lane.queue.append((received, lane.convert(pick(values), stamp or received)))
        if route.leader:
            self._lead(route.leader(values), stamp, received)
        elif route.followers:
            self._notice_silence(received)

    def advance(self, now: int) -> None:
        """Take the receive clock's time, so that ticks go on when nothing arrives."""
        if self._started:
            self._notice_silence(now)

    def finish(self) -> None:
        """End the input. One too short to fill a tick still gives one."""
        if self._started and not self.ticks:
            self._emit(self._leader.take(0, math.inf), 0, self._anchor_received, math.inf)

    def take_ticks(self) -> list[Tick]:
        """Hand over the waiting ticks one by one."""
        if len(self._marks) != 4:
            if not self._marks:
                return []
            stamps, rows, *rest = self.take_block()
            return list(map(Tick, stamps.tolist(), rows, *(column.tolist() for column in rest)))
        stamp, seam, time, received = self._marks
        row = np.array(self.waiting, float)[self._order]
        self.waiting, self._marks = [], []
        return [Tick(stamp, row, bool(seam), time, received)]

    def take_block(self) -> Block:
        """Hand over the waiting ticks as arrays."""
        rows = np.fromiter(self.waiting, float, len(self.waiting)).reshape(-1, self._width)
        marks = np.fromiter(self._marks, np.int64, len(self._marks)).reshape(-1, 4)
        stamps, seams, times, received = marks.T
        self.waiting, self._marks = [], []
        return Block(stamps, rows.take(self._order, 1), seams.astype(bool), times, received)

    def discard_ticks(self) -> None:
        """Drop the waiting ticks, and count time from the next."""
        self.waiting, self._marks, self._origin = [], [], None

    def _add_route(self, shape: Shape, received: int) -> Route:
        route = Route(shape, self._lanes, self.layout, self._counts[shape.topic], self._notices)
        self._routes[shape] = route
        if not self._started and (route.leader or route.followers):
            self._started, self._anchor_received = True, received
        return route

    def _time_of(self, received: int) -> int:
        return self._anchor + int((received - self._anchor_received) * self.layout.pace)

    def _lead(self, fields: Values, stamp: int, received: int) -> None:
        offset = self._offset
        if stamp and offset is not None and stamp != self._anchor_stamp:
            time = stamp + offset
        else:
            time = self._time_of(received)
        lag = time - self._due
        if not self._earliest <= lag <= self._slack or self._silent:
            time = self._regain_rhythm(time, stamp, received)
            lag = time - self._due
        # The rhythm follows the earliest samples, as delay only ever makes a sample later.
        self._due += self._period + (lag if lag < 0 else PULL * lag)
        if not stamp or stamp != self._anchor_stamp or self._offset is None:
            self._anchor, self._anchor_received, self._anchor_stamp = time, received, stamp
            if stamp:
                self._offset = time - stamp
        self._quiet_since, self._leader.fresh = None, True
        sample = self._leader.convert(fields, time)
        if self._one_to_one:
            self._emit(sample, time, received, math.inf)
        else:
            self._resample(sample, time, received, math.inf)

    def _regain_rhythm(self, time: int, stamp: int, received: int) -> int:
        """Deal with a sample of the leader's that is out of step, and return its time."""
        was_silent, self._silent = self._silent, False
        topic, by_arrival = self._leader.timing.topic, self._time_of(received)
        lag = time - self._due
        if lag > self._slack:
            unexplained = time - by_arrival
            if unexplained > max(SECOND, 0.9 * lag, self._widest_slack):
                self._jump(f"The stamps of {topic}", unexplained, received)
                return self._anchor
            if lag > self._longest_silence:
                self._jump("The time", int(lag), received)
                return self._anchor
            self._fill(time)
        elif by_arrival < self._anchor - SECOND and not stamp:
            self._jump("The receive time", received - self._anchor_received, received)
            return self._anchor
        elif was_silent:  # The source was paused, and goes on from where it stopped.
            return max(time, int(self._due))
        else:  # It catches up, so what looked like a loss was a delay. Allow for that from now on.
            self._slack = min(self._slack - lag, max(self._slack, self._widest_slack))
        return time

    def _notice_silence(self, now: int) -> None:
        # Silence is timed from the first sign of life elsewhere, since a recorder that stalls
        # holds up every topic and loses nothing.
        if self._quiet_since is None:
            self._quiet_since = now
        elif now < self._quiet_since - SECOND:
            self._jump("The receive time", now - self._quiet_since, now)
        elif (ahead := self._time_of(now) - self._due) > self._longest_silence:
            self._jump("The receive time", int(ahead), now)
        elif self._silent or (
            (now - self._quiet_since) * min(self.layout.pace, 1) > self._leader.patience
            and self._slack < math.inf
        ):
            if not self._silent and self._leader.fresh:
                self._report_stale(self._leader, self._last_time)
            self._silent = True
            self._fill(self._time_of(now) - self._slack)

    def _fill(self, until: float) -> None:
        """Stand missing values in for the leader's samples that were due before `until`."""
        gap = until - self._due
        count = round(gap / self._period)
        most = max(20, int(self.layout.config.longest_gap * SECOND / self._period))
        if gap > self._leader.patience and not self._silent and self._leader.fresh:
            self._report_stale(self._leader, self._last_time)
        for _ in range(min(count, most)):
            time = int(self._due)
            received = self._anchor_received + int((time - self._anchor) / self.layout.pace)
            step = self._emit if self._one_to_one else self._resample
            step(self._leader.missing, time, received, received)
            self._due += self._period
        self._leader.counts.missing += max(count, 0) if self._leader.fresh else 0
        if count > most:
            self._due += (count - most) * self._period
            self._seam = True
            self.seams += 1
            self._notices.say(
                f"Nothing came for {gap / SECOND:.4g} s. Of such a gap, the first "
                f"{most * self._period / SECOND:.3g} s count as missing and the rest is skipped.",
                "long gap",
            )

    def _jump(self, clock: str, step: int, received: int) -> None:
        self._notices.say(
            f"{clock} jumped {'forward' if step > 0 else 'back'} by {abs(step) / SECOND:.4g} s, as "
            "when a bag loops or a clock is set. Short-term memory is cleared at each jump; "
            "what was learned is kept.",
            "jump",
        )
        elapsed = self._time_of(received) - self._due
        self._due += elapsed if 0 < elapsed < DAY else 0
        self._anchor, self._anchor_received, self._anchor_stamp = int(self._due), received, 0
        self._offset = self._quiet_since = None
        self._credit = min(0.0, 1 - 1 / self._leader.share)
        self.seams += not self._seam
        self._seam, self._settling_until = True, self._due + SECOND
        for lane in self._lanes:
            lane.restart()
        for route in self._routes.values():
            route.stamp = 0

    def _resample(self, sample: Values, time: int, received: int, arrived_by: float) -> None:
        leader = self._leader
        leader.queue.append((received, sample))
        self._credit += 1 / leader.share
        while self._credit > 1 - 1e-9:
            self._credit -= 1
            tick_time = time - int(self._credit * leader.share * self._period)
            self._emit(leader.take(tick_time, math.inf), tick_time, received, arrived_by)

    def _emit(self, leading: Values, time: int, received: int, arrived_by: float) -> None:
        stamp = received if self._offset is None else time - self._offset
        if time < self._last_time + self._least_step:
            time = self._last_time + self._least_step
        if self._origin is None:
            self._origin = time
        self._last_time = time
        values = self.waiting
        values += leading
        for lane in self._followers:
            was_stale = lane.stale
            values += lane.take(time, arrived_by)
            if lane.stale and not was_stale:
                self._report_stale(lane, time - lane.patience)
        values += self._absent
        self._marks += (stamp, self._seam, time - self._origin, received)
        self.ticks += 1
        if self._seam:  # It lasts until slower topics, too, show values from after the jump.
            awaited = any(not (lane.fresh or lane.stale) for lane in self._followers)
            self._seam = awaited and time < self._settling_until

    def _report_stale(self, lane: Lane, since: float) -> None:
        topic = lane.timing.topic
        lane.counts.stale_spells += 1
        shares_topic = sum(other.timing.topic == topic for other in self._lanes) > 1
        subject = listed(list(lane.timing.fields), 2) if shares_topic else topic
        self._notices.say(
            f"{subject} fell silent at {max(0, since - (self._origin or 0)) / SECOND:.1f} s. "
            "It is stale, and counts as missing until it returns.",
            f"stale {subject}",
        )
