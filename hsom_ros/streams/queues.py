"""A queue of samples for each source, and the demultiplexer that fills them from messages."""

import math
from collections import deque
from collections.abc import Callable
from operator import itemgetter
from typing import Literal

import numpy as np

from hsom_ros.common.text import listed
from hsom_ros.streams.diagnostics import TopicCounts, WarningLog
from hsom_ros.streams.fields import Schema, Values
from hsom_ros.streams.layout import AVERAGING_RATIO, SAME_RATE, SECOND, Channel, Layout, Timing
from hsom_ros.streams.limits import LARGEST

WRAP_STEP = 5.5  # Radians. No joint moves this far in one sample; it has wrapped.
# An angle is unwrapped only if all of these hold. They are in turns.
WRAP_RANGE = 0.502  # It is this near the middle of its range: half a turn, and some rounding.
WRAP_ERROR = 0.125  # Its step is this near to a whole turn.
UNWRAPPED_RANGE = 0.75  # Unwrapped, it is still this near the middle.
LONGEST_QUEUE = 100_000  # Samples. It bounds memory while no tick takes any.
# A stamp of 0 is a simulator that starts again, or after a date, a stamp that was left unset.
UNSET_AFTER = 10**8 * SECOND
LONGEST_LATE_RUN = 2  # More late messages than this in a row are a clock that was set back.
DERIVED = ("sin", "cos", "rate")

Picker = Callable[[Values], Values]


class SampleQueue:
    """A jitter buffer for one group of fields that come together, as channel values.

    Each tick takes the oldest sample that waits, not the newest. When two sources of one rate
    jitter past each other, the queue then gains one sample of slack and absorbs it from there on.
    Taking the newest would repeat one sample and skip the next, again and again.

    A slower source's sample is held (zero-order hold), and a faster source's are averaged.
    """

    def __init__(self, timing: Timing, layout: Layout, counts: TopicCounts) -> None:
        self.timing = timing
        self.counts = counts
        self._find_channels(layout)

        period = timing.period
        samples_per_tick = SECOND / layout.rate / period if layout.rate and period else 1.0
        self.samples_per_tick = 1.0 if abs(samples_per_tick - 1) <= SAME_RATE else samples_per_tick
        self.averaged = self.samples_per_tick > AVERAGING_RATIO or bool(self._spreads)
        self.timeout = layout.stale_after(period) + timing.delay if period else math.inf
        bursts = min(timing.delay + layout.timings[0].delay, layout.config.stale * SECOND)
        # The most samples that may wait: enough for the bursts of this source and the leader.
        self._depth = 2 + (math.ceil(bursts / period) if period else 0)

        # A periodic sensor has lost a sample well before it is stale. A command stays in force.
        judged = any(channel.name not in layout.commands for channel in self.channels)
        self._hold = timing.hold(layout.timings[0]) if judged else math.inf
        leads = timing is layout.timings[0]  # Its own losses become ticks.
        self._longest_wait = math.inf if leads else (self._hold + period / 2) / layout.pace

        self.buffer: deque[tuple[int, Values]] = deque(maxlen=LONGEST_QUEUE)
        self.stale = False
        self.fresh = False  # Whether it has given a sample since the last jump in time.
        self._held: Values = self._blank
        self._expiry = self._overdue = math.inf  # When it turns stale, and when merely missing.
        self._awaited = math.inf  # A sample received after this follows a lost one.
        self._spent = 0.0  # How much of the oldest sample earlier ticks have used.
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

    def update_layout(self, layout: Layout) -> None:
        """Go on with `layout`, in which some fields may have other channels."""
        places = {channel: i for i, channel in enumerate(self.outputs)}
        self._find_channels(layout)

        def moved(values: Values, channels: list[Channel]) -> Values:
            return [values[places[c]] if c in places else math.nan for c in channels]

        waiting = [(received, moved(values, self.channels)) for received, values in self.buffer]
        self.buffer = deque(waiting, LONGEST_QUEUE)
        self._held = moved(self._held, self.outputs)
        self._before = moved(self._before, self.channels)
        self._before_angles = moved(self._before_angles, self.channels)

    def restart(self) -> None:
        """Forget the samples from before a jump in time."""
        self.buffer.clear()
        self.fresh, self._spent = False, 0.0
        self._before = self._before_angles = self.missing

    def convert(self, sample: Values, time: int) -> Values:
        """Return the channels' values, given their fields': clipped, unwrapped and derived."""
        if not math.hypot(*sample) < LARGEST:
            sample = [
                max(-LARGEST, min(v, LARGEST)) if math.isfinite(v) else math.nan for v in sample
            ]
        if self._angles:
            if not math.dist(sample, self._before_angles) < WRAP_STEP:
                sample = self._unwrapped(sample)
            self._before_angles = sample
        return self._derive(sample, time) if self._derived else sample

    def _unwrapped(self, sample: Values) -> Values:
        """Unwrap angles by up to a quarter turn, until sine and cosine channels replace them."""
        values = list(sample)
        for i in self._angles:
            step = values[i] - self._before_angles[i]
            if abs(step) > WRAP_STEP:
                turn = math.tau if abs(step) < 2 * math.tau else 360.0
                unwrapped = values[i] - math.copysign(turn, step)
                # Its range starts at minus half a turn, or at zero.
                middle = turn / 2 if min(values[i], unwrapped) > -turn / 4 else 0.0
                inside = abs(values[i] - middle) < WRAP_RANGE * turn
                wrapped = inside and abs(abs(step) - turn) < WRAP_ERROR * turn
                if wrapped and abs(unwrapped - middle) < UNWRAPPED_RANGE * turn:
                    values[i] = unwrapped
        return values

    def _derive(self, sample: Values, time: int) -> Values:
        """Compute the sines, the cosines and the rates, which are finite differences."""
        period, elapsed = self.timing.period or SECOND, time - self._before_time
        # The period is a truer measure of one step than two jittery stamps are.
        span = elapsed if elapsed > 1.5 * period + 2 * self.timing.jitter else period
        values = list(sample)
        for i, channel in self._derived:
            if channel.form == "rate":
                step = sample[i] - self._before[i]
                if channel.unit == "rad/s" and WRAP_STEP < abs(step) < math.tau + 0.01:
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
        buffer, unmarked = self.buffer, False
        if buffer and buffer[0][0] <= arrived_by:
            if self.averaged:
                self._held = self._average(arrived_by)
            else:
                while len(buffer) > self._depth and buffer[self._depth][0] <= arrived_by:
                    buffer.popleft()
                    self.counts.skipped += 1
                received, sample = buffer.popleft()
                # Ticks that came late may have passed over a loss, which would look like a leap.
                unmarked = received > self._awaited and self._held is not self._blank
                self._held, self._awaited = sample, received + self._longest_wait
            self._expiry, self._overdue = time + self.timeout, time + self._hold
            self.stale, self.fresh = False, True
            if unmarked:
                return self._blank
        elif time > self._expiry:
            self._held, self._expiry, self.stale = self._blank, math.inf, True
        elif time > self._overdue:
            self._held = self._blank
        return self._held

    def _average(self, arrived_by: float) -> Values:
        """Return the mean and spread of one tick's samples. One on a tick's border is split."""
        buffer = self.buffer
        waiting = len(buffer)
        if buffer[-1][0] > arrived_by:
            waiting = next(i for i, (received, _) in enumerate(buffer) if received > arrived_by)
        # It takes more than its share if that is needed to clear a backlog.
        wanted = max(self.samples_per_tick, waiting - self._depth - self.samples_per_tick)
        samples, weights = [], []
        for _ in range(waiting):
            weights.append(min(1 - self._spent, wanted))
            samples.append(buffer[0][1])
            wanted -= weights[-1]
            self._spent += weights[-1]
            if self._spent > 1 - 1e-6:
                self._spent = 0.0
                buffer.popleft()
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


class Demultiplexer:
    """Splits the messages of one schema among their queues, and checks the order of their stamps.

    The first of `queues` is the leader's. `followers` pairs each other queue that these messages
    feed with the function that picks its values, and `leader` is that function for the leader.
    """

    def __init__(
        self,
        schema: Schema,
        queues: list[SampleQueue],
        layout: Layout,
        counts: TopicCounts,
        warning_log: WarningLog,
    ) -> None:
        self.counts = counts
        self._warning_log = warning_log
        places = {field.name: i for i, field in enumerate(schema.fields)}
        fed = [queue for queue in queues if any(name in places for name in queue.timing.fields)]
        self.followers = [
            (queue, _picker(queue, places)) for queue in fed if queue is not queues[0]
        ]
        self.leader = _picker(queues[0], places) if queues[0] in fed else None
        self.stamped = any(queue.timing.stamped for queue in fed)
        self._tolerance = max((2 * (n.timing.period + n.timing.jitter) for n in fed), default=0)
        known = layout.known_fields
        self.unused = {name: i for name, i in places.items() if name not in known}
        self.stamp = 0
        self.values: Values = ()
        self._late_run = 0
        self._late_after = 0

    def report_unused(self, values: Values) -> None:
        """Warn, once each, of fields that have values but no channel."""
        if names := [name for name, i in self.unused.items() if math.isfinite(values[i])]:
            self.unused = {n: i for n, i in self.unused.items() if n not in names}
            self._warning_log.warn(
                f"Not used, as the channels were fixed without them: {listed(names)}. "
                "A new model, started while they are there, would include them."
            )

    def check_stamp(self, stamp: int, values: Values) -> Literal["keep", "drop", "jump"]:
        """Say what to do with a message whose stamp is not after the newest one."""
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


def _picker(queue: SampleQueue, places: dict[str, int]) -> Picker:
    """Return a function that takes a queue's values from a message's. Absent ones are NaN."""
    wanted = [places.get(channel.field) for channel in queue.channels]
    if None in wanted:
        return lambda values: [math.nan if i is None else values[i] for i in wanted]
    first = places[queue.channels[0].field]
    if wanted == list(range(first, first + len(wanted))):
        return itemgetter(slice(first, first + len(wanted)))
    return itemgetter(*wanted)
