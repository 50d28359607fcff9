"""The sample clock: when the leading source's samples are due, and what a late one means.

It tracks the leader's phase, as a phase-locked loop does, to find lost samples and jumps in time,
and puts the samples on one continuous timeline whatever their clocks do. Stamps only tell how many
samples were lost. While the leader is silent, receive time takes over. The anchor is the last
sample that was trusted.
"""

from typing import Any

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.limits import LATEST
from hsom_ros.streams.resampling.queues import blank
from hsom_ros.streams.resampling.state import (
    BOTH_CLOCKS,
    DAY,
    JUMP,
    LEADER,
    LONG_GAP,
    MISSING,
    MOST_EARLY,
    RECEIVE_TIME,
    count,
    report,
)
from hsom_ros.streams.resampling.ticks import lead, mark_seam, report_stale, restart

PHASE_GAIN = 0.1  # The share of a late sample's lag by which the clock's phase follows it.


@kernel(callee_only=True)
def on_sample(state: Any, stamp: int, received: int) -> int:
    """Return the time of the leader's next sample. A stamp of 0 is none."""
    clock = state.clock[0]
    if stamp and clock.has_offset and stamp != clock.anchor_stamp:
        time = stamp + clock.offset
    else:
        time = _time_of(state, received)
    lag = time - clock.due
    if lag < -MOST_EARLY * clock.period or lag > clock.tolerance or clock.silent:
        time = _resynchronize(state, time, stamp, received)
        lag = time - clock.due
    # The phase follows the earliest samples, as delay only ever makes a sample later.
    clock.due += clock.period + (lag if lag < 0 else PHASE_GAIN * lag)
    if not stamp or stamp != clock.anchor_stamp or not clock.has_offset:
        clock.anchor, clock.anchor_received, clock.anchor_stamp = time, received, stamp
        if stamp:
            clock.offset, clock.has_offset = time - stamp, True
    clock.quiet = False
    return time


@kernel(callee_only=True)
def on_idle(state: Any, now: int) -> None:
    """Note that the leader has sent nothing by receive time `now`, and report what is lost."""
    clock = state.clock[0]
    # Silence is timed from the first call here, and not from the last sample, since a recorder
    # that stalls holds up every topic and loses nothing.
    if not clock.quiet:
        clock.quiet, clock.quiet_since = True, now
        return
    time, quiet = _time_of(state, now), now - clock.quiet_since
    if quiet < -SECOND:
        jump(state, RECEIVE_TIME, float(quiet), now)
    elif time - clock.due > clock.longest_silence:
        jump(state, RECEIVE_TIME, time - clock.due, now)
    elif clock.silent or (
        quiet * min(clock.pace, 1.0) > state.queues[LEADER].timeout and clock.tolerance < np.inf
    ):
        if not clock.silent:
            _report_silence(state)
        clock.silent = True
        _report_lost(state, time - clock.tolerance)


@kernel(callee_only=True)
def jump(state: Any, subject: int, step: float, received: int) -> None:
    """Continue the timeline across a jump of `step` ns in a topic's stamps or another clock."""
    clock = state.clock[0]
    if not clock.jump_reported:
        clock.jump_reported = True
        report(state, JUMP, subject, step)
    elapsed = _time_of(state, received) - clock.due
    clock.due += elapsed if 0 < elapsed < DAY else 0.0
    clock.anchor, clock.anchor_received, clock.anchor_stamp = _whole(clock.due), received, 0
    clock.has_offset = clock.quiet = False
    restart(state, clock.due)


@kernel(inline=True)
def _whole(time: float) -> int:
    return int(min(max(time, -LATEST), LATEST))


@kernel(inline=True)
def _time_of(state: Any, received: int) -> int:
    clock = state.clock[0]
    return clock.anchor + _whole((received - clock.anchor_received) * clock.pace)


@kernel(inline=True)
def _report_silence(state: Any) -> None:
    if state.queues[LEADER].fresh:
        report_stale(state, LEADER, float(state.ticks[0].last_time))


@kernel(callee_only=True)
def _resynchronize(state: Any, time: int, stamp: int, received: int) -> int:
    """Explain an early or late sample as a jump, a loss or a delay, and return its time."""
    clock, leader = state.clock[0], state.queues[LEADER]
    was_silent, clock.silent = clock.silent, False
    by_arrival, lag = _time_of(state, received), time - clock.due
    if lag > clock.tolerance:
        unexplained = float(time - by_arrival)  # A real loss shows in the receive time too.
        if unexplained > max(SECOND, 0.9 * lag, clock.widest_tolerance):
            jump(state, leader.topic, unexplained, received)
            return clock.anchor
        if lag > clock.longest_silence:
            jump(state, BOTH_CLOCKS, lag, received)
            return clock.anchor
        if lag > leader.timeout and not was_silent:
            _report_silence(state)
        _report_lost(state, float(time))
    elif by_arrival < clock.anchor - SECOND and not stamp:
        jump(state, RECEIVE_TIME, float(received - clock.anchor_received), received)
        return clock.anchor
    elif was_silent:  # The source was paused, and goes on from where it stopped.
        return max(time, _whole(clock.due))
    else:  # It catches up, so what looked like a loss was a delay. Allow for that from now on.
        clock.tolerance = min(clock.tolerance - lag, max(clock.tolerance, clock.widest_tolerance))
    return time


@kernel(callee_only=True)
def _report_lost(state: Any, until: float) -> None:
    """Make missing samples for those that were due before `until`, and never came."""
    clock, leader = state.clock[0], state.queues[LEADER]
    gap = until - clock.due
    lost = _whole(np.rint(gap / clock.period))
    for _ in range(min(lost, clock.most_lost)):
        time = _whole(clock.due)
        received = clock.anchor_received + _whole((time - clock.anchor) / clock.pace)
        blank(state, LEADER, state.sample)
        lead(state, time, received, received)
        clock.due += clock.period
    count(state, leader.topic, MISSING, max(lost, 0) if leader.fresh else 0)
    if lost > clock.most_lost:
        clock.due += float(lost - clock.most_lost) * clock.period
        mark_seam(state)
        if not clock.gap_reported:
            clock.gap_reported = True
            report(state, LONG_GAP, 0, gap)
