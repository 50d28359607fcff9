"""Samples from several sources onto one clock."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed
from hsom_ros.streams.diagnostics import TopicCounts, WarningLog
from hsom_ros.streams.fields import Sample, Schema, Values
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.queues import Demultiplexer, SampleQueue
from hsom_ros.streams.sample_clock import DAY, SampleClock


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
        self, layout: Layout, warning_log: WarningLog, counts: defaultdict[str, TopicCounts]
    ) -> None:
        self.reports_unused = True
        self.ticks = 0
        self.seams = 0
        self._warning_log = warning_log
        self._counts = counts
        self._queues: list[SampleQueue] = []
        self.extend(layout)

        self._clock = SampleClock(self._leader, layout, warning_log, self)
        period = self._clock.period
        self._one_to_one = self._leader.samples_per_tick == 1 and not self._leader.averaged
        self._leader.averaged = self._leader.averaged or self._leader.samples_per_tick > 1
        self._least_step = max(1000, int(period * min(self._leader.samples_per_tick, 1) / 100))
        # Whether the ticks between a slow leader's samples are missing, and not repeats.
        self._sparse = (
            layout.gaps and self._leader.samples_per_tick < 1 and not self._leader.averaged
        )
        if self._leader.samples_per_tick < 1:
            fate = "the other ticks are missing" if self._sparse else "its samples are repeated"
            warning_log.warn(
                f"{self._leader.timing.topic} comes at {SECOND / period:.3g} Hz, below the tick "
                f"rate of {layout.rate:g} Hz, so {fate}."
            )

        self._started = False
        self._tick_phase = min(0.0, 1 - 1 / self._leader.samples_per_tick)  # A tick is due at 1.
        self._last_time = -DAY
        self._origin: int | None = None
        self._seam = False
        self._settling_until = -math.inf
        self.waiting: list[float] = []  # The rows of the ticks that have not been taken.
        self._metadata: list[int] = []  # Stamp, seam, time and receive time of each waiting tick.

    @property
    def stale(self) -> list[str]:
        """The topics that count as missing now, having fallen silent."""
        queues = [queue for queue in self._followers if queue.stale]
        queues += [self._leader] * self._clock.silent
        return sorted({queue.timing.topic for queue in queues})

    def extend(self, layout: Layout, seen: Iterable[Sample] = ()) -> None:
        """Go on with `layout`, which adds timings or channels. No tick may be waiting.

        New queues start from the latest of the messages `seen`, since a command stays in force.
        """
        for queue in self._queues:
            queue.update_layout(layout)
        added = [
            SampleQueue(t, layout, self._counts[t.topic])
            for t in layout.timings[len(self._queues) :]
        ]
        self.layout, self._queues = layout, self._queues + added
        self._leader, *self._followers = self._queues
        self._demuxes: dict[Schema, Demultiplexer] = {}
        self._previous: Values = ()  # The leader's last sample.
        made = [channel for queue in self._queues for channel in queue.outputs]
        self._absent = (math.nan,) * (len(layout.channels) - len(made))
        places = {channel: i for i, channel in enumerate(made)}
        self._width = len(layout.channels)
        self._order = np.array([places.get(channel, len(made)) for channel in layout.channels])
        self._in_order = made == list(layout.channels)
        for schema, values, stamp, received in {sample[0]: sample for sample in seen}.values():
            for queue, pick in self._add_demux(schema, received).followers:
                if queue in added:
                    queue.buffer.append((received, queue.convert(pick(values), stamp or received)))

    def feed(self, schema: Schema, values: Values, stamp: int, received: int) -> None:
        """Take one sample, and make the ticks that it completes. The caller counts the message."""
        demux = self._demuxes.get(schema) or self._add_demux(schema, received)
        if demux.unused and self.reports_unused:
            demux.report_unused(values)
        if not demux.stamped or stamp < 0:
            stamp = 0
        elif stamp > demux.stamp:
            demux.stamp, demux.values = stamp, values
        else:
            verdict = demux.check_stamp(stamp, values)
            if verdict == "drop":
                self._clock.on_idle(received)
                return
            if verdict == "jump":
                self._clock.jump(f"The stamps of {schema.topic}", stamp - demux.stamp, received)
                demux.stamp, demux.values = stamp, values
        for queue, pick in demux.followers:
            queue.buffer.append((received, queue.convert(pick(values), stamp or received)))
        if demux.leader:
            time, leader = self._clock.on_sample(stamp, received), self._leader
            leader.fresh = True
            sample = leader.convert(demux.leader(values), time)
            if self._one_to_one:
                self._emit(sample, time, received, math.inf)
            else:
                self._resample(sample, time, received, math.inf)
        elif demux.followers:
            self._clock.on_idle(received)

    def advance(self, now: int) -> None:
        """Take the receive clock's time, so that ticks go on when nothing arrives."""
        if self._started:
            self._clock.on_idle(now)

    def finish(self) -> None:
        """End the input. One too short to fill a tick still gives one."""
        if self._started and not self.ticks:
            self._emit(self._leader.take(0, math.inf), 0, self._clock.anchor_received, math.inf)

    def take_ticks(self) -> list[Tick]:
        """Hand over the waiting ticks one by one."""
        if len(self._metadata) != 4:  # Live, there is mostly one, which needs no arrays of times.
            if not self._metadata:
                return []
            stamps, rows, *rest = self.take_block()
            return list(map(Tick, stamps.tolist(), rows, *(column.tolist() for column in rest)))
        stamp, seam, time, received = self._metadata
        row = np.array(self.waiting, float)
        row = row if self._in_order else row[self._order]
        self.waiting, self._metadata = [], []
        return [Tick(stamp, row, bool(seam), time, received)]

    def take_block(self) -> Block:
        """Hand over the waiting ticks as arrays."""
        rows = np.fromiter(self.waiting, float, len(self.waiting)).reshape(-1, self._width)
        try:
            metadata = np.fromiter(self._metadata, np.int64, len(self._metadata)).reshape(-1, 4)
        except OverflowError:
            raise InputError("The input's times span more than 292 years, the limit.") from None
        stamps, seams, times, received = metadata.T
        self.waiting, self._metadata = [], []
        rows = rows if self._in_order else rows.take(self._order, 1)
        return Block(stamps, rows, seams.astype(bool), times, received)

    def discard_ticks(self) -> None:
        """Drop the waiting ticks, and count time from the next."""
        self.waiting, self._metadata, self._origin = [], [], None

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
        self._tick_phase = min(0.0, 1 - 1 / self._leader.samples_per_tick)
        for queue in self._queues:
            queue.restart()
        for demux in self._demuxes.values():
            demux.stamp = 0

    def _add_demux(self, schema: Schema, received: int) -> Demultiplexer:
        demux = Demultiplexer(
            schema, self._queues, self.layout, self._counts[schema.topic], self._warning_log
        )
        self._demuxes[schema] = demux
        if not self._started and (demux.leader or demux.followers):
            self._started, self._clock.anchor_received = True, received
        return demux

    def _resample(self, sample: Values, time: int, received: int, arrived_by: float) -> None:
        """Make the ticks that are due with a sample of a leader whose rate is not the ticks'."""
        leader = self._leader
        if not self._sparse:
            leader.buffer.append((received, sample))
        self._tick_phase += 1 / leader.samples_per_tick
        while self._tick_phase > 1 - 1e-9:
            self._tick_phase -= 1
            tick_time = time - int(self._tick_phase * leader.samples_per_tick * self._clock.period)
            values = self._interpolate(sample) if self._sparse else leader.take(tick_time, math.inf)
            self._emit(values, tick_time, received, arrived_by)
        self._previous = sample

    def _interpolate(self, sample: Values) -> Values:
        """Interpolate linearly to the last tick before `sample`. Off its time, it seems noisy."""
        if self._tick_phase > 1 - 1e-9:
            return self._leader.missing
        back = self._tick_phase * self._leader.samples_per_tick
        pairs = zip(sample, self._previous or sample, strict=True)
        return [now + back * (before - now) if before == before else now for now, before in pairs]

    def _emit(self, leading: Values, time: int, received: int, arrived_by: float) -> None:
        """Make one tick from the leader's values and from what the other queues hold."""
        stamp = received if (offset := self._clock.offset) is None else time - offset
        if time < self._last_time + self._least_step:
            time = self._last_time + self._least_step
        if self._origin is None:
            self._origin = time
        self._last_time = time
        values = self.waiting
        values += leading
        for queue in self._followers:
            was_stale = queue.stale
            values += queue.take(time, arrived_by)
            if queue.stale and not was_stale:
                self._report_stale(queue, time - queue.timeout)
        values += self._absent
        self._metadata += (stamp, self._seam, time - self._origin, received)
        self.ticks += 1
        if self._seam:  # It lasts until slower topics, too, show values from after the jump.
            awaited = any(not (queue.fresh or queue.stale) for queue in self._followers)
            self._seam = awaited and time < self._settling_until

    def _report_stale(self, queue: SampleQueue, since: float) -> None:
        topic = queue.timing.topic
        queue.counts.stale_spells += 1
        shares_topic = sum(other.timing.topic == topic for other in self._queues) > 1
        subject = listed(list(queue.timing.fields), 2) if shares_topic else topic
        self._warning_log.warn(
            f"{subject} fell silent at {max(0, since - (self._origin or 0)) / SECOND:.1f} s. "
            "It is stale, and counts as missing until it returns.",
            f"stale {subject}",
        )
