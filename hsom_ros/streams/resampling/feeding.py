"""Takes each sample to its queues, having checked the order of its stamp."""

from typing import Any

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.limits import LATEST
from hsom_ros.streams.resampling.clock import jump, on_idle, on_sample
from hsom_ros.streams.resampling.queues import convert, push, take
from hsom_ros.streams.resampling.state import DUPLICATES, LATE, LEADER, LONGEST_QUEUE, NEVER, count
from hsom_ros.streams.resampling.ticks import emit, lead

# A stamp of 0 is a simulator that starts again, or after a date, a stamp that was left unset.
UNSET_AFTER = 10**8 * SECOND
LONGEST_LATE_RUN = 2  # More late messages than this in a row are a clock that was set back.
IDLE, END = -1, -2  # In place of a source: only a receive time, and the end of the input.
KEEP, DROP, JUMPED = range(3)
# Why `feed` returned.
DONE, BLOCK_FULL, QUEUE_FULL, TOO_LONG = range(4)


@kernel(nogil=True)
def feed(
    state: Any,
    sources: Array,
    offsets: Array,
    stamps: Array,
    received: Array,
    values: Array,
    first: int,
) -> tuple[int, int, int, bool]:
    """Take samples from `first` on, whose fields lie at `offsets` in `values`.

    Return the next one to take, why it stopped, how many ticks wait, and whether there is news.
    """
    ticks, clock = state.ticks[0], state.clock[0]
    for i in range(first, len(sources)):
        if sources[i] >= 0:
            if _lacks_room(state, sources[i]):
                return i, QUEUE_FULL, ticks.waiting, ticks.has_news
            _feed_one(state, sources[i], values, offsets[i], stamps[i], received[i])
        elif clock.started and sources[i] == IDLE:
            on_idle(state, received[i])
        elif clock.started and not ticks.total:  # An input too short for a tick still gives one.
            take(state, LEADER, ticks.total, NEVER)
            emit(state, ticks.total, clock.anchor_received, NEVER)
        if not abs(clock.due) < LATEST:
            return i + 1, TOO_LONG, ticks.waiting, ticks.has_news
        if ticks.waiting >= ticks.block:
            return i + 1, BLOCK_FULL, ticks.waiting, ticks.has_news
    return len(sources), DONE, ticks.waiting, ticks.has_news


@kernel
def enqueue(state: Any, number: int, source: int, values: Array, time: int, received: int) -> None:
    """Give one queue a sample that came before the queue was there."""
    convert(state, number, source, values, np.int64(0), time)
    push(state, number, received)


@kernel(inline=True)
def _lacks_room(state: Any, source: int) -> bool:
    for number in range(1, len(state.queues)):
        if state.feeds[source, number] and state.queues[number].size == len(state.waiting):
            return len(state.waiting) < LONGEST_QUEUE
    return False


@kernel(inline=True)
def _feed_one(state: Any, index: int, values: Array, offset: int, stamp: int, now: int) -> None:
    source, clock = state.sources[index], state.clock[0]
    if not source.used:
        return
    if not clock.started:
        clock.started, clock.anchor_received = True, now
    if not source.stamped or stamp < 0:
        stamp = 0
    else:
        verdict = KEEP
        if stamp <= source.stamp:
            verdict = _check_stamp(state, index, values, offset, stamp)
        if verdict == DROP:
            on_idle(state, now)
            return
        if verdict == JUMPED:
            jump(state, source.topic, float(stamp - source.stamp), now)
        if stamp >= source.stamp:
            source.stamp = stamp
            for column in range(source.width):
                state.last_values[source.first_value + column] = values[offset + column]
    for number in range(1, len(state.queues)):
        if state.feeds[index, number]:
            convert(state, number, index, values, offset, stamp or now)
            push(state, number, now)
    if state.feeds[index, LEADER]:
        time = on_sample(state, stamp, now)
        state.queues[LEADER].fresh = True
        convert(state, LEADER, index, values, offset, time)
        lead(state, time, now, NEVER)
    else:
        on_idle(state, now)


@kernel(callee_only=True)
def _check_stamp(state: Any, index: int, values: Array, offset: int, stamp: int) -> int:
    """Say what to do with a message whose stamp is not after the newest one."""
    source = state.sources[index]
    behind = source.stamp - stamp
    if not stamp and (not behind or behind > UNSET_AFTER):
        return KEEP  # It goes by its receive time.
    if not behind:
        count(state, source.topic, DUPLICATES, 1)
        for column in range(source.width):
            now, before = values[offset + column], state.last_values[source.first_value + column]
            if now != before and (now == now or before == before):
                return KEEP  # It is a new sample, from a driver whose clock is coarse.
        return DROP
    if behind <= min(source.tolerance, SECOND):
        count(state, source.topic, LATE, 1)
        return KEEP
    source.late_run = source.late_run + 1 if source.late_after == source.stamp else 1
    source.late_after = source.stamp
    if behind < SECOND and source.late_run <= LONGEST_LATE_RUN:
        count(state, source.topic, LATE, 1)
        return DROP
    source.late_after = 0
    return JUMPED
