"""A group of fields that come together, queued until ticks take them."""

import math
from collections import deque

import numpy as np

from hsom_ros.streams.choosing import POOLED, SAME_RATE
from hsom_ros.streams.fields import Values
from hsom_ros.streams.layout import SECOND, Channel, Layout, Timing
from hsom_ros.streams.notices import TopicCounts

LARGEST = 1e30  # Values are held to this, so that their squares stay finite.
HALF_TURN_STEP = 5.5  # Radians. No joint moves this far in one sample; it has wrapped.
LONGEST_QUEUE = 100_000
DERIVED = ("sin", "cos", "rate")


class Lane:
    """Turns one group's samples into channel values, and gives each tick its share of them.

    Each tick takes the oldest sample that waits, not the newest. When two sources of one rate
    jitter past each other, the queue then gains one sample of slack and absorbs it from there on.
    Taking the newest would repeat one sample and skip the next, again and again.
    """

    def __init__(self, timing: Timing, layout: Layout, counts: TopicCounts) -> None:
        self.timing = timing
        self.counts = counts
        self._find_channels(layout)

        period = timing.period
        share = SECOND / layout.rate / period if layout.rate and period else 1.0
        self.share = 1.0 if abs(share - 1) <= SAME_RATE else share  # Samples a tick.
        self.pooled = self.share > POOLED or bool(self._spreads)
        self._least_patience = layout.config.stale * SECOND
        self.patience = max(self._least_patience, 4 * period) + timing.delay if period else math.inf
        bursts = min(timing.delay + layout.timings[0].delay, self._least_patience)
        self._depth = 2 + (math.ceil(bursts / period) if period else 0)

        # A sensor with an even beat has lost a sample well before it is stale. A command stands.
        judged = any(channel.name not in layout.commands for channel in self.channels)
        self._hold = timing.hold(layout.timings[0]) if judged else math.inf
        leads = timing is layout.timings[0]  # Its own losses become ticks.
        self._longest_wait = math.inf if leads else (self._hold + period / 2) / layout.pace

        self.queue: deque[tuple[int, Values]] = deque(maxlen=LONGEST_QUEUE)
        self.stale = False
        self.fresh = False  # Whether it has given a sample since the last jump in time.
        self._held: Values = self._blank
        self._expiry = self._overdue = self._awaited = math.inf
        self._spent = 0.0  # How much of the oldest sample earlier ticks have pooled.
        self._before: Values = self.missing
        self._before_time = 0
        self._before_angles: Values = self.missing

    def _find_channels(self, layout: Layout) -> None:
        fields = set(self.timing.fields)
        own = [c for c in layout.channels if c.field in fields and c.form != "retired"]
        self.channels = [c for c in own if not c.spread]
        self._spreads = [c for c in own if c.spread]
        self.outputs: list[Channel] = self.channels + self._spreads
        sources = [(channel.field, channel.form) for channel in self.channels]
        self._spread_of = [sources.index((c.field, c.form)) for c in self._spreads]
        self._derived = [(i, c) for i, c in enumerate(self.channels) if c.form in DERIVED]
        self._angles = [i for i, c in enumerate(self.channels) if c.form == "angle"]
        self.missing: Values = (math.nan,) * len(self.channels)
        self._blank: Values = (math.nan,) * len(self.outputs)

    def follow(self, layout: Layout) -> None:
        """Go on with `layout`, in which some fields may have other channels."""
        places = {channel: i for i, channel in enumerate(self.outputs)}
        self._find_channels(layout)

        def moved(values: Values, channels: list[Channel]) -> Values:
            return [values[places[c]] if c in places else math.nan for c in channels]

        waiting = [(received, moved(values, self.channels)) for received, values in self.queue]
        self.queue = deque(waiting, LONGEST_QUEUE)
        self._held = moved(self._held, self.outputs)
        self._before = moved(self._before, self.channels)
        self._before_angles = moved(self._before_angles, self.channels)

    def restart(self) -> None:
        self.queue.clear()
        self.fresh, self._spent = False, 0.0
        self._before = self._before_angles = self.missing

    def convert(self, sample: Values, time: int) -> Values:
        """Return the channels' values, given each one's field."""
        if not math.hypot(*sample) < LARGEST:
            sample = [
                max(-LARGEST, min(v, LARGEST)) if math.isfinite(v) else math.nan for v in sample
            ]
        if self._angles:
            if not math.dist(sample, self._before_angles) < HALF_TURN_STEP:
                sample = self._unwrapped(sample)
            self._before_angles = sample
        return self._derive(sample, time) if self._derived else sample

    def _unwrapped(self, sample: Values) -> Values:
        """Let an angle pass where it wraps by a quarter turn, until its sine and cosine join."""
        values = list(sample)
        for i in self._angles:
            step = values[i] - self._before_angles[i]
            if abs(step) > HALF_TURN_STEP:
                turn = math.tau if abs(step) < 2 * math.tau else 360.0
                carried = values[i] - math.copysign(turn, step)
                # It runs from minus half a turn, or from zero.
                middle = turn / 2 if min(values[i], carried) > -turn / 4 else 0.0
                inside = abs(values[i] - middle) < 0.502 * turn
                wrapped = inside and abs(abs(step) - turn) < turn / 8
                if wrapped and abs(carried - middle) < 0.75 * turn:
                    values[i] = carried
        return values

    def _derive(self, sample: Values, time: int) -> Values:
        period, elapsed = self.timing.period or SECOND, time - self._before_time
        # The period is a truer measure of one step than two jittery stamps are.
        span = elapsed if elapsed > 1.5 * period + 2 * self.timing.jitter else period
        values = list(sample)
        for i, channel in self._derived:
            if channel.form == "rate":
                step = sample[i] - self._before[i]
                if channel.unit == "rad/s" and HALF_TURN_STEP < abs(step) < math.tau + 0.01:
                    step = math.remainder(step, math.tau)
                values[i] = step * SECOND / span
            else:
                values[i] = (math.sin if channel.form == "sin" else math.cos)(
                    sample[i] * channel.radians
                )
        self._before, self._before_time = sample, time
        return values

    def take(self, time: int, arrived_by: float) -> Values:
        """Return the values for the tick at `time`, from what had been received `arrived_by`."""
        queue, unmarked = self.queue, False
        if queue and queue[0][0] <= arrived_by:
            if self.pooled:
                self._held = self._pool(arrived_by)
            else:
                while len(queue) > self._depth and queue[self._depth][0] <= arrived_by:
                    queue.popleft()
                    self.counts.skipped += 1
                received, sample = queue.popleft()
                # Ticks that came late may have passed over a loss, which would look like a leap.
                unmarked = received > self._awaited and self._held is not self._blank
                self._held, self._awaited = sample, received + self._longest_wait
            self._expiry, self._overdue = time + self.patience, time + self._hold
            self.stale, self.fresh = False, True
            if unmarked:
                return self._blank
        elif time > self._expiry:
            self._held, self._expiry, self.stale = self._blank, math.inf, True
        elif time > self._overdue:
            self._held = self._blank
        return self._held

    def _pool(self, arrived_by: float) -> Values:
        """Average one tick's share of samples. One that straddles two ticks is split."""
        queue = self.queue
        waiting = len(queue)
        if queue[-1][0] > arrived_by:
            waiting = next(i for i, (received, _) in enumerate(queue) if received > arrived_by)
        wanted = max(self.share, waiting - self._depth - self.share)
        samples, weights = [], []
        for _ in range(waiting):
            weights.append(min(1 - self._spent, wanted))
            samples.append(queue[0][1])
            wanted -= weights[-1]
            self._spent += weights[-1]
            if self._spent > 1 - 1e-6:
                self._spent = 0.0
                queue.popleft()
            if wanted < 1e-6:
                break
        values = np.array(samples, float)
        known = values == values
        weight = np.array(weights) @ known
        weight[weight == 0] = np.nan
        mean = weights @ np.where(known, values, 0) / weight
        # Rounding would make a stuck sensor seem to move.
        mean = np.minimum(np.maximum(mean, np.fmin.reduce(values)), np.fmax.reduce(values))
        spread = np.sqrt(weights @ np.where(known, values - mean, 0) ** 2 / weight)
        return [*mean.tolist(), *spread[self._spread_of].tolist()]
