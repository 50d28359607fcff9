"""Samples from several sources onto one clock."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.beat import DAY, Beat
from hsom_ros.streams.fields import Sample, Shape, Values
from hsom_ros.streams.lanes import Lane, Route
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.notices import Notices, TopicCounts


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
    against its jitter. Those that it loses become ticks of missing values. The other sources are
    joined in order of arrival, so their clocks do not matter.
    """

    def __init__(
        self, layout: Layout, notices: Notices, counts: defaultdict[str, TopicCounts]
    ) -> None:
        self.reports_unplanned = True
        self.ticks = 0
        self.seams = 0
        self._notices = notices
        self._counts = counts
        self._lanes: list[Lane] = []
        self.extend(layout)

        self._beat = Beat(self._leader, layout, notices, self)
        period = self._beat.period
        self._one_to_one = self._leader.share == 1 and not self._leader.pooled
        self._leader.pooled = self._leader.pooled or self._leader.share > 1
        self._least_step = max(1000, int(period * min(self._leader.share, 1) / 100))
        self._sparse = layout.gaps and self._leader.share < 1 and not self._leader.pooled
        if self._leader.share < 1:
            fate = "the other ticks are missing" if self._sparse else "its samples are repeated"
            notices.say(
                f"{self._leader.timing.topic} comes at {SECOND / period:.3g} Hz, below the tick "
                f"rate of {layout.rate:g} Hz, so {fate}."
            )

        self._started = False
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
        lanes = [lane for lane in self._followers if lane.stale]
        lanes += [self._leader] * self._beat.silent
        return sorted({lane.timing.topic for lane in lanes})

    def extend(self, layout: Layout, seen: Iterable[Sample] = ()) -> None:
        """Go on with `layout`, which adds timings or channels. No tick may be waiting.

        The new lanes start from the latest of the messages `seen`, since a command stands.
        """
        for lane in self._lanes:
            lane.follow(layout)
        added = [Lane(t, layout, self._counts[t.topic]) for t in layout.timings[len(self._lanes) :]]
        self.layout, self._lanes = layout, self._lanes + added
        self._leader, *self._followers = self._lanes
        self._routes: dict[Shape, Route] = {}
        self._previous: Values = ()  # The leader's last sample.
        made = [channel for lane in self._lanes for channel in lane.outputs]
        self._absent = (math.nan,) * (len(layout.channels) - len(made))
        places = {channel: i for i, channel in enumerate(made)}
        self._width = len(layout.channels)
        self._order = np.array([places.get(channel, len(made)) for channel in layout.channels])
        self._in_order = made == list(layout.channels)
        for shape, values, stamp, received in {sample[0]: sample for sample in seen}.values():
            for lane, pick in self._add_route(shape, received).followers:
                if lane in added:
                    lane.queue.append((received, lane.convert(pick(values), stamp or received)))

    def feed(self, shape: Shape, values: Values, stamp: int, received: int) -> None:
        """Take one message's values. The caller counts the message."""
        route = self._routes.get(shape) or self._add_route(shape, received)
        if route.unplanned and self.reports_unplanned:
            route.report_unplanned(values)
        if not route.stamped or stamp < 0:
            stamp = 0
        elif stamp > route.stamp:
            route.stamp, route.values = stamp, values
        else:
            verdict = route.judge(stamp, values)
            if verdict == "drop":
                self._beat.wait(received)
                return
            if verdict == "jump":
                self._beat.jump(f"The stamps of {shape.topic}", stamp - route.stamp, received)
                route.stamp, route.values = stamp, values
        for lane, pick in route.followers:
            lane.queue.append((received, lane.convert(pick(values), stamp or received)))
        if route.leader:
            time, leader = self._beat.take(stamp, received), self._leader
            leader.fresh = True
            sample = leader.convert(route.leader(values), time)
            if self._one_to_one:
                self._emit(sample, time, received, math.inf)
            else:
                self._resample(sample, time, received, math.inf)
        elif route.followers:
            self._beat.wait(received)

    def advance(self, now: int) -> None:
        """Take the receive clock's time, so that ticks go on when nothing arrives."""
        if self._started:
            self._beat.wait(now)

    def finish(self) -> None:
        """End the input. One too short to fill a tick still gives one."""
        if self._started and not self.ticks:
            self._emit(self._leader.take(0, math.inf), 0, self._beat.anchor_received, math.inf)

    def take_ticks(self) -> list[Tick]:
        """Hand over the waiting ticks one by one."""
        if len(self._marks) != 4:
            if not self._marks:
                return []
            stamps, rows, *rest = self.take_block()
            return list(map(Tick, stamps.tolist(), rows, *(column.tolist() for column in rest)))
        stamp, seam, time, received = self._marks
        row = np.array(self.waiting, float)
        row = row if self._in_order else row[self._order]
        self.waiting, self._marks = [], []
        return [Tick(stamp, row, bool(seam), time, received)]

    def take_block(self) -> Block:
        """Hand over the waiting ticks as arrays."""
        rows = np.fromiter(self.waiting, float, len(self.waiting)).reshape(-1, self._width)
        try:
            marks = np.fromiter(self._marks, np.int64, len(self._marks)).reshape(-1, 4)
        except OverflowError:
            raise InputError("The input's times span more than 292 years, the limit.") from None
        stamps, seams, times, received = marks.T
        self.waiting, self._marks = [], []
        rows = rows if self._in_order else rows.take(self._order, 1)
        return Block(stamps, rows, seams.astype(bool), times, received)

    def discard_ticks(self) -> None:
        """Drop the waiting ticks, and count time from the next."""
        self.waiting, self._marks, self._origin = [], [], None

    def on_lost_sample(self, time: int, received: int) -> None:
        step = self._emit if self._one_to_one else self._resample
        step(self._leader.missing, time, received, received)

    def on_silence(self) -> None:
        if self._leader.fresh:
            self._report_stale(self._leader, self._last_time)

    def on_skip(self) -> None:
        self.seams += not self._seam
        self._seam = True

    def on_jump(self, time: float) -> None:
        self.on_skip()
        self._settling_until, self._previous = time + SECOND, ()
        self._credit = min(0.0, 1 - 1 / self._leader.share)
        for lane in self._lanes:
            lane.restart()
        for route in self._routes.values():
            route.stamp = 0

    def _add_route(self, shape: Shape, received: int) -> Route:
        route = Route(shape, self._lanes, self.layout, self._counts[shape.topic], self._notices)
        self._routes[shape] = route
        if not self._started and (route.leader or route.followers):
            self._started, self._beat.anchor_received = True, received
        return route

    def _resample(self, sample: Values, time: int, received: int, arrived_by: float) -> None:
        leader = self._leader
        if not self._sparse:
            leader.queue.append((received, sample))
        self._credit += 1 / leader.share
        while self._credit > 1 - 1e-9:
            self._credit -= 1
            tick_time = time - int(self._credit * leader.share * self._beat.period)
            values = self._between(sample) if self._sparse else leader.take(tick_time, math.inf)
            self._emit(values, tick_time, received, arrived_by)
        self._previous = sample

    def _between(self, sample: Values) -> Values:
        """Interpolate a sample to the last tick before it. Off its time, it would seem noisy."""
        if self._credit > 1 - 1e-9:
            return self._leader.missing
        back = self._credit * self._leader.share
        pairs = zip(sample, self._previous or sample, strict=True)
        return [now + back * (before - now) if before == before else now for now, before in pairs]

    def _emit(self, leading: Values, time: int, received: int, arrived_by: float) -> None:
        stamp = received if (offset := self._beat.offset) is None else time - offset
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
