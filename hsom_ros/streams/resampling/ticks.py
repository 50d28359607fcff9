"""Rows from the leader's samples, and from what the other queues hold."""

from typing import Any

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.resampling.queues import blank, copy_channels, push, take
from hsom_ros.streams.resampling.state import LEADER, NEVER, SILENCE, STALE_SPELLS, count, report


@kernel(callee_only=True)
def lead(state: Any, time: int, received: int, arrived_by: int) -> None:
    """Make the ticks that are due with the leader's `state.sample`."""
    ticks, ratio = state.ticks[0], state.queues[LEADER].samples_per_tick
    if ticks.one_to_one:
        copy_channels(state, LEADER, state.sample, state.held)
        emit(state, time, received, arrived_by)
        return
    if not ticks.sparse:
        push(state, LEADER, received)
    ticks.phase += 1 / ratio
    while ticks.phase > 1 - 1e-9:
        ticks.phase -= 1
        tick_time = time - int(ticks.phase * ratio * state.clock[0].period)
        if not ticks.sparse:
            take(state, LEADER, tick_time, NEVER)
        elif ticks.phase > 1 - 1e-9:
            blank(state, LEADER, state.held)
        else:
            _interpolate(state, ticks.phase * ratio)
        emit(state, tick_time, received, arrived_by)
    copy_channels(state, LEADER, state.sample, state.previous)


@kernel(inline=True)
def _interpolate(state: Any, back: float) -> None:
    """Interpolate linearly to the last tick before the sample. Off its time, it seems noisy."""
    for member in range(state.queues[LEADER].first, state.queues[LEADER].last):
        channel = state.members[member]
        now, before = state.sample[channel], state.previous[channel]
        state.held[channel] = now + back * (before - now) if before == before else now


@kernel(callee_only=True)
def emit(state: Any, time: int, received: int, arrived_by: int) -> None:
    ticks, clock = state.ticks[0], state.clock[0]
    stamp = time - clock.offset if clock.has_offset else received
    time = max(time, ticks.last_time + ticks.least_step)
    if not ticks.has_origin:
        ticks.origin, ticks.has_origin = time, True
    ticks.last_time = time
    row, awaited = state.rows[ticks.waiting], False
    for number in range(1, len(state.queues)):
        queue = state.queues[number]
        was_stale = queue.stale
        queue.unmarked = take(state, number, time, arrived_by)
        if queue.stale and not was_stale:
            report_stale(state, number, time - queue.timeout)
        awaited |= not (queue.fresh or queue.stale)
    for channel in range(len(row)):
        row[channel] = state.held[channel]
    for number in range(1, len(state.queues)):
        if state.queues[number].unmarked:
            blank(state, number, row)
    times = state.times[ticks.waiting]
    times[0], times[1], times[2], times[3] = stamp, ticks.seam, time - ticks.origin, received
    ticks.waiting += 1
    ticks.total += 1
    # A seam lasts until slower topics, too, show values from after the jump.
    ticks.seam = ticks.seam and awaited and time < ticks.settling_until


@kernel(callee_only=True)
def report_stale(state: Any, number: int, since: float) -> None:
    queue, ticks = state.queues[number], state.ticks[0]
    count(state, queue.topic, STALE_SPELLS, 1)
    if not queue.silence_reported:
        queue.silence_reported = True
        report(state, SILENCE, number, since - ticks.origin if ticks.has_origin else since)


@kernel(inline=True)
def mark_seam(state: Any) -> None:
    ticks = state.ticks[0]
    ticks.seams += not ticks.seam
    ticks.seam = True


@kernel(callee_only=True)
def restart(state: Any, time: float) -> None:
    """Forget the samples from before a jump in time."""
    mark_seam(state)
    ticks = state.ticks[0]
    ticks.settling_until = time + SECOND
    ticks.phase = min(0.0, 1 - 1 / state.queues[LEADER].samples_per_tick)
    for number in range(len(state.queues)):
        queue = state.queues[number]
        queue.head, queue.size, queue.fresh, queue.spent = 0, 0, False, 0.0
    for channel in range(len(state.held)):
        state.before[channel] = state.before_angles[channel] = state.previous[channel] = np.nan
    for source in range(len(state.sources)):
        state.sources[source].stamp = 0
