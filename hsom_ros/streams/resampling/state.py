"""The resampler's arrays, and how a layout sets them up."""

import math
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.streams.layout import AVERAGING_RATIO, SAME_RATE, SECOND, Layout, Timing
from hsom_ros.streams.limits import MOST_MISSING

DAY = 86_400 * SECOND
NEVER = np.int64(2**63 - 1)  # A receive time after all others.
LEADER = np.int64(0)  # Its queue. A plain 0 would compile each kernel that takes it once more.
LONGEST_QUEUE = 100_000  # Samples. It bounds memory while no tick takes any.
MOST_EARLY, MOST_LATE = 0.5, 0.6  # Periods off its due time at which a sample is out of step.

FORMS = ("value", "angle", "sin", "cos", "rate")
VALUE, ANGLE, SINE, COSINE, RATE = range(5)
COUNTED = ("duplicates", "late", "missing", "skipped", "stale_spells")  # Of `TopicCounts`.
DUPLICATES, LATE, MISSING, SKIPPED, STALE_SPELLS = range(5)
JUMP, LONG_GAP, SILENCE = range(3)  # What an event is. Each is reported once, a silence by queue.
RECEIVE_TIME, BOTH_CLOCKS = np.int64(-1), np.int64(-2)  # What jumped, if not a topic's stamps.


def _record(integers: str, reals: str = "", flags: str = "") -> np.dtype[Any]:
    kinds = (integers, "i8"), (reals, "f8"), (flags, "?")
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()], align=True)


# A group of fields that come together. Its channels are `members[first:last]`.
QUEUE = _record(
    "topic first last period jitter depth head size before_time",
    "samples_per_tick timeout hold longest_wait expiry overdue awaited spent",
    "averaged derived stale fresh blank unmarked silence_reported",
)
# The messages of one schema. Its latest values are at `first_value` in `last_values`.
SOURCE = _record("topic first_value width stamp tolerance late_run late_after", "", "stamped used")
CHANNEL = _record("form spread", "radians", "wraps")  # `spread` is its spread's channel, or -1.
CLOCK = _record(
    "period longest_silence most_lost anchor anchor_received anchor_stamp offset quiet_since",
    "pace tolerance widest_tolerance due",
    "has_offset quiet silent started jump_reported gap_reported",
)
TICKS = _record(
    "waiting block total seams least_step last_time origin events",
    "phase settling_until",
    "one_to_one sparse has_origin seam has_news",
)
EVENT = _record("kind subject", "span")


class State(NamedTuple):
    """Values are kept by channel, in the layout's order, and each queue uses its own columns."""

    clock: Array  # One record.
    ticks: Array  # One record.
    queues: Array  # The first is the leader's.
    members: Array
    channels: Array
    waiting: Array  # (capacity, channels): each queue's ring buffer.
    waiting_since: Array  # (capacity, queues): their receive times.
    sample: Array  # The one in hand.
    held: Array  # What the next tick shows.
    before: Array  # The last sample's fields, for rates.
    before_angles: Array
    previous: Array  # The leader's last sample, for interpolation.
    sums: Array  # (3, members): the weight, mean and squares of the samples being averaged.
    sources: Array
    columns: Array  # (sources, channels): the field that a channel is made from, or -1.
    feeds: Array  # (sources, queues)
    last_values: Array
    counts: Array  # (topics, COUNTED), since Python last took them.
    events: Array
    rows: Array  # The ticks that have not been taken.
    times: Array  # (ticks, 4): their stamp, seam, time and receive time.


def new_state(layout: Layout, topics: list[str], block: int, old: State | None) -> State:
    """Return the state for `layout`. It goes on from `old`, whose layout it must extend."""
    width, known = len(layout.channels), len(old.queues) if old else 0
    queues = np.zeros(len(layout.timings), QUEUE)
    channels = np.zeros(width, CHANNEL)
    members: list[int] = []
    for number, timing in enumerate(layout.timings):
        own = _add_channels(timing, layout, channels)
        if old and number < known:
            queues[number] = old.queues[number]
        else:
            _set_up_queue(queues[number], timing, layout, own, (channels["spread"][own] >= 0).any())
        queues[number]["topic"] = topics.index(timing.topic)
        queues[number]["derived"] = channels["form"][own].any()
        queues[number]["first"], queues[number]["last"] = len(members), len(members) + len(own)
        members += own
    leader = queues[0]
    clock = old.clock if old else _new_clock(leader, layout)
    ticks = old.ticks if old else _new_ticks(leader, layout, clock[0]["period"])
    ticks["block"] = block
    # One sample can bring a whole gap's ticks. Pages that are never written take no memory.
    room = block + 2 + math.ceil((clock[0]["most_lost"] + 2) / min(leader["samples_per_tick"], 1))
    capacity = len(old.waiting) if old else leader["depth"] + 4 * leader["samples_per_tick"] + 16
    waiting = np.empty((int(min(capacity, LONGEST_QUEUE)), width))
    since = np.empty((len(waiting), len(queues)), np.int64)
    sample, held, before, before_angles, previous = np.full((5, width), np.nan)
    if old:
        kept = len(old.held)
        waiting[:, kept:], waiting[:, :kept] = np.nan, old.waiting
        since[:, :known], held[:kept] = old.waiting_since, old.held
        before[:kept], before_angles[:kept] = old.before, old.before_angles
        held[[channel.form == "retired" for channel in layout.channels]] = np.nan
    return State(
        *(clock, ticks, queues, np.array(members, np.int64), channels, waiting, since),
        *(sample, held, before, before_angles, previous, np.zeros((3, width))),
        *(np.zeros(0, SOURCE), np.zeros((0, width), np.int32), np.zeros((0, len(queues)), bool)),
        *(np.zeros(0), np.zeros((len(topics), len(COUNTED)), np.int64)),
        *(np.zeros(len(queues) + 2, EVENT), np.empty((room, width)), np.empty((room, 4), np.int64)),
    )


def with_longer_queues(state: State) -> State:
    capacity = min(2 * len(state.waiting), LONGEST_QUEUE)
    # A ring that is laid out twice reads on past its end.
    return state._replace(
        waiting=np.resize(state.waiting, (capacity, len(state.held))),
        waiting_since=np.resize(state.waiting_since, (capacity, len(state.queues))),
    )


def _add_channels(timing: Timing, layout: Layout, channels: Array) -> list[int]:
    """Describe a queue's channels, and return those that are not spreads."""
    fields = set(timing.fields)
    own = {i: c for i, c in enumerate(layout.channels) if c.field in fields and c.form != "retired"}
    spreads = {(c.field, c.form): i for i, c in own.items() if c.spread}
    for i, c in own.items():
        spread = spreads.get((c.field, c.form), -1)
        channels[i] = FORMS.index(c.form), spread, c.radians, c.unit == "rad/s"
    return [i for i, channel in own.items() if not channel.spread]


def _set_up_queue(
    queue: Any, timing: Timing, layout: Layout, own: list[int], has_spreads: Any
) -> None:
    period, leader = timing.period, layout.timings[0]
    ratio = SECOND / layout.rate / period if layout.rate and period else 1.0
    queue["period"], queue["jitter"] = period, timing.jitter
    queue["samples_per_tick"] = ratio = 1.0 if abs(ratio - 1) <= SAME_RATE else ratio
    queue["averaged"] = has_spreads or ratio > (1 if timing is leader else AVERAGING_RATIO)
    queue["timeout"] = layout.stale_after(period) + timing.delay if period else math.inf
    # The most samples that may wait: enough for the bursts of this source and the leader.
    bursts = min(timing.delay + leader.delay, layout.config.stale * SECOND)
    queue["depth"] = 2 + (math.ceil(bursts / period) if period else 0)
    # A periodic sensor has lost a sample well before it is stale. A command stays in force.
    judged = not {layout.channels[i].name for i in own} <= {*layout.commands}
    queue["hold"] = hold = timing.hold(leader) if judged else math.inf
    # The leader's own losses become ticks.
    queue["longest_wait"] = math.inf if timing is leader else (hold + period / 2) / layout.pace
    queue["expiry"] = queue["overdue"] = queue["awaited"] = math.inf
    queue["blank"] = True


def _new_clock(leader: Any, layout: Layout) -> Array:
    clock, timing = np.zeros(1, CLOCK), layout.timings[0]
    clock["period"] = period = timing.period or SECOND
    clock["pace"] = layout.pace
    clock["longest_silence"] = min(max(DAY, 1000 * period), NEVER)  # More is a clock being set.
    widest = layout.stale_after(period)
    tolerance = MOST_LATE * period + min(2 * timing.jitter, widest)
    # Slight jitter needs less, and then a lone lost sample still shows.
    tolerance = min(tolerance, max(MOST_LATE * period, 3 * timing.jitter))
    timed = timing.period and layout.rate
    clock["tolerance"], clock["widest_tolerance"] = (tolerance, widest) if timed else [math.inf] * 2
    # A gap is filled with missing samples up to `longest_gap`, as far as memory allows.
    room = MOST_MISSING * min(leader["samples_per_tick"], 1) / max(32, len(layout.channels))
    clock["most_lost"] = max(20, int(min(layout.config.longest_gap * SECOND / period, room)))
    return clock


def _new_ticks(leader: Any, layout: Layout, period: int) -> Array:
    ticks, ratio = np.zeros(1, TICKS), leader["samples_per_tick"]
    ticks["one_to_one"] = ratio == 1 and not leader["averaged"]
    # Whether the ticks between a slow leader's samples are missing, and not repeats.
    ticks["sparse"] = layout.gaps and ratio < 1 and not leader["averaged"]
    ticks["least_step"] = max(1000, int(period * min(ratio, 1) / 100))
    ticks["phase"] = min(0.0, 1 - 1 / ratio)  # A tick is due at 1.
    ticks["last_time"], ticks["settling_until"] = -DAY, -math.inf
    return ticks


@kernel(inline=True)
def report(state: Any, kind: int, subject: int, span: float) -> None:
    """Leave an event for Python to put into words."""
    ticks = state.ticks[0]
    event = state.events[ticks.events]
    event.kind, event.subject, event.span = kind, subject, span
    ticks.events += 1
    ticks.has_news = True


@kernel(inline=True)
def count(state: Any, topic: int, kind: int, number: int) -> None:
    state.counts[topic, kind] += number
    state.ticks[0].has_news = True
