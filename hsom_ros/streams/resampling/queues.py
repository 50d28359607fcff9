"""A jitter buffer for each group of fields that come together, as channel values.

Each tick takes the oldest sample that waits, not the newest. When two sources of one rate jitter
past each other, the queue then gains one sample of slack and absorbs it from there on. Taking the
newest would repeat one sample and skip the next, again and again.

A slower source's sample is held (zero-order hold), and a faster source's are averaged.
"""

import math
from typing import Any

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.limits import LARGEST
from hsom_ros.streams.resampling.state import ANGLE, RATE, SINE, SKIPPED, VALUE, count

WRAP_STEP = 5.5  # Radians. No joint moves this far in one sample; it has wrapped.
# An angle is unwrapped only if all of these hold. They are in turns.
WRAP_RANGE = 0.502  # It is this near the middle of its range: half a turn, and some rounding.
WRAP_ERROR = 0.125  # Its step is this near to a whole turn.
UNWRAPPED_RANGE = 0.75  # Unwrapped, it is still this near the middle.
TURN = math.tau


@kernel(callee_only=True)
def convert(state: Any, number: int, source: int, values: Array, offset: int, time: int) -> None:
    """Put a message's fields in `state.sample` as channels: clipped, unwrapped and derived."""
    queue, sample = state.queues[number], state.sample
    for member in range(queue.first, queue.last):
        channel = state.members[member]
        column = state.columns[source, channel]
        value = values[offset + column] if column >= 0 else np.nan
        if abs(value) > LARGEST:
            value = np.nan if math.isinf(value) else math.copysign(LARGEST, value)
        sample[channel] = value
    if not queue.derived:
        return
    period, elapsed = queue.period or SECOND, time - queue.before_time
    # The period is a truer measure of one step than two jittery stamps are.
    span = elapsed if elapsed > 1.5 * period + 2 * queue.jitter else period
    queue.before_time = time
    for member in range(queue.first, queue.last):
        channel = state.members[member]
        made, value = state.channels[channel], sample[channel]
        if made.form == ANGLE:
            sample[channel] = _unwrapped(value, state.before_angles[channel])
            state.before_angles[channel] = sample[channel]
        elif made.form == RATE:
            step = value - state.before[channel]
            if made.wraps and WRAP_STEP < abs(step) < TURN + 0.01:
                step -= math.copysign(TURN, step)
            sample[channel], state.before[channel] = step * SECOND / span, value
        elif made.form != VALUE:
            angle = value * made.radians
            sample[channel] = math.sin(angle) if made.form == SINE else math.cos(angle)


@kernel(inline=True)
def _unwrapped(angle: float, before: float) -> float:
    """Unwrap an angle by up to a quarter turn, until sine and cosine channels replace it."""
    step = angle - before
    if not abs(step) > WRAP_STEP:
        return angle
    turn = TURN if abs(step) < 2 * TURN else 360.0
    unwrapped = angle - math.copysign(turn, step)
    # Its range starts at minus half a turn, or at zero.
    middle = turn / 2 if min(angle, unwrapped) > -turn / 4 else 0.0
    wrapped = abs(angle - middle) < WRAP_RANGE * turn and abs(abs(step) - turn) < WRAP_ERROR * turn
    return unwrapped if wrapped and abs(unwrapped - middle) < UNWRAPPED_RANGE * turn else angle


@kernel(inline=True)
def copy_channels(state: Any, number: int, origin: Array, target: Array) -> None:
    queue = state.queues[number]
    for member in range(queue.first, queue.last):
        target[state.members[member]] = origin[state.members[member]]


@kernel(callee_only=True)
def blank(state: Any, number: int, row: Array) -> None:
    queue = state.queues[number]
    for member in range(queue.first, queue.last):
        channel = state.members[member]
        row[channel] = np.nan
        if state.channels[channel].spread >= 0:
            row[state.channels[channel].spread] = np.nan


@kernel(inline=True)
def _slot(state: Any, number: int, place: int) -> int:
    slot = state.queues[number].head + place
    return slot if slot < len(state.waiting) else slot - len(state.waiting)


@kernel(inline=True)
def _since(state: Any, number: int, place: int) -> int:
    return state.waiting_since[_slot(state, number, place), number]


@kernel(inline=True)
def _pop(state: Any, number: int) -> None:
    queue = state.queues[number]
    queue.size -= 1
    queue.head = _slot(state, number, 1) if queue.size else 0


@kernel(callee_only=True)
def push(state: Any, number: int, received: int) -> None:
    """Add `state.sample`. A full queue loses its oldest."""
    queue = state.queues[number]
    if queue.size == len(state.waiting):
        _pop(state, number)
    slot = _slot(state, number, queue.size)
    copy_channels(state, number, state.sample, state.waiting[slot])
    state.waiting_since[slot, number] = received
    queue.size += 1


@kernel(inline=True)
def take(state: Any, number: int, time: int, arrived_by: int) -> bool:
    """Update `state.held` for the tick at `time`, from what had been received `arrived_by`.

    Return whether this one tick must be blank all the same.
    """
    queue = state.queues[number]
    if queue.size and _since(state, number, 0) <= arrived_by:
        return _take_waiting(state, number, time, arrived_by)
    if time > queue.expiry:
        queue.expiry, queue.stale = np.inf, True
    if not queue.blank and (queue.stale or time > queue.overdue):
        blank(state, number, state.held)
        queue.blank = True
    return False


@kernel(callee_only=True)
def _take_waiting(state: Any, number: int, time: int, arrived_by: int) -> bool:
    queue, unmarked = state.queues[number], False
    if queue.averaged:
        _average(state, number, arrived_by)
    else:
        while queue.size > queue.depth and _since(state, number, queue.depth) <= arrived_by:
            _pop(state, number)
            count(state, queue.topic, SKIPPED, 1)
        received = _since(state, number, 0)
        # Ticks that came late may have passed over a loss, which would look like a leap.
        unmarked = received > queue.awaited and not queue.blank
        queue.awaited = received + queue.longest_wait
        copy_channels(state, number, state.waiting[queue.head], state.held)
        _pop(state, number)
    queue.expiry, queue.overdue = time + queue.timeout, time + queue.hold
    queue.stale, queue.fresh, queue.blank = False, True, False
    return unmarked


@kernel(callee_only=True)
def _average(state: Any, number: int, arrived_by: int) -> None:
    """Hold the mean and spread of one tick's samples. One on a tick's border is split."""
    queue, sums, waiting = state.queues[number], state.sums, state.queues[number].size
    if _since(state, number, waiting - 1) > arrived_by:
        waiting = 0
        while _since(state, number, waiting) <= arrived_by:
            waiting += 1
    # It takes more than its share if that is needed to clear a backlog.
    wanted = max(queue.samples_per_tick, waiting - queue.depth - queue.samples_per_tick)
    for member in range(queue.first, queue.last):
        sums[0, member] = sums[1, member] = sums[2, member] = 0.0
    for _ in range(waiting):
        weight = min(1 - queue.spent, wanted)
        for member in range(queue.first, queue.last):
            value = state.waiting[queue.head, state.members[member]]
            if value == value:  # Welford's method, which keeps a stuck sensor exactly still.
                sums[0, member] += weight
                step = value - sums[1, member]
                sums[1, member] += step * (weight / sums[0, member])
                sums[2, member] += weight * step * (value - sums[1, member])
        wanted -= weight
        queue.spent += weight
        if queue.spent > 1 - 1e-6:
            queue.spent = 0.0
            _pop(state, number)
        if wanted < 1e-6:
            break
    for member in range(queue.first, queue.last):
        channel, total = state.members[member], sums[0, member]
        state.held[channel] = sums[1, member] if total else np.nan
        if state.channels[channel].spread >= 0:
            state.held[state.channels[channel].spread] = np.sqrt(abs(sums[2, member]) / total)
