"""Finds the moment at which a channel does something that it has not done before.

Each channel remembers values that it has taken, and courses that it has followed: a course is
three averages, over short to long spans. An onset is a value or a course far from all of those.
This memory goes on learning during an alarm, so a second event stands out from the first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, aligned_zeros, ranged, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.core.lanes import LANES, load, multiply_add, smallest
from hsom_ros.models.stream.parts import records
from hsom_ros.models.stream.scaling import FAR, NO_VALUE, bounded, is_wild, tamed
from hsom_ros.models.stream.window import Window

_VALUES, _COURSES, _AVERAGES = 64, 256, 3
# In shares of the channel's range: what is new, and what is worth remembering.
_NEW = 0.035
_DISTINCT = 0.4 * _NEW
# A course is remembered only so many looks later, or a slow change would always find itself.
_DELAY = 8
# In the quiet spell after an onset, only one so many times stronger is reported.
_ESCALATION = 3.0
_QUIET_MEMORIES = 4
_REACH = 32  # The most that one sample counts for, in ranges.


class Onsets(NamedTuple):
    values: Array  # (channels, 1, _VALUES): a ring.
    courses: Array  # (channels, _AVERAGES, _COURSES): a ring.
    value_rings: Array
    course_rings: Array
    averages: Array
    waiting: Array  # (channels, _DELAY, _AVERAGES): courses to be remembered, or NO_VALUE.
    last_queued: Array
    channels: Array
    counters: Array
    memory: int


def _new_rings(channels: int, size: int) -> Array:
    """A ring's `usual` is the mean distance to it, and `group` is where the last search ended."""
    return records(channels, count=ranged(0), group=ranged(0, 0, size // LANES - 1), usual=0.0)


def new_onsets(channels: int, memory: int) -> Onsets:
    return Onsets(
        values=aligned_zeros((channels, 1, _VALUES), np.float64),
        courses=aligned_zeros((channels, _AVERAGES, _COURSES), np.float64),
        value_rings=_new_rings(channels, _VALUES),
        course_rings=_new_rings(channels, _COURSES),
        averages=np.zeros((channels, _AVERAGES)),
        waiting=np.full((channels, _DELAY, _AVERAGES), NO_VALUE),
        last_queued=np.zeros((channels, _AVERAGES)),
        channels=records(
            channels, age=0, since_seam=0, mean=0.0, low=0.0, high=0.0, quiet_until=0, latest=0.0
        ),
        counters=registers(ticks=0),
        memory=memory,
    )


@kernel(inline=True)
def _distance(points: Array, ring: Any, point: Array, shrink: float) -> float:
    """Return the root-mean-square distance to the nearest of `points`, or to any near enough."""
    groups = (min(ring["count"], points.shape[1]) + LANES - 1) // LANES
    group, nearest = ring["group"], 1e12
    for _ in range(groups):
        gap = (load(points, (0, group * LANES)) - point[0]) * shrink
        total = gap * gap
        for axis in range(1, point.size):
            gap = (load(points, (axis, group * LANES)) - point[axis]) * shrink
            total = multiply_add(gap, gap, total)
        nearest = min(nearest, smallest(total))
        if nearest < point.size * _DISTINCT**2:
            break
        group = group + 1 if group + 1 < groups else 0
    ring["group"] = group
    return math.sqrt(nearest / point.size)


@kernel(inline=True)
def _remember(points: Array, ring: Any, point: Array) -> None:
    slot = ring["count"] % points.shape[1]
    # The rest of a fresh group gets copies, because a search reads whole groups.
    end = slot + LANES if slot == ring["count"] and slot % LANES == 0 else slot + 1
    for axis in range(point.size):
        for column in range(slot, end):
            points[axis, column] = point[axis]
    ring["count"] += 1


@kernel(inline=True)
def _score(ring: Any, distance: float, rate: float) -> float:
    """A channel that is always far from what it remembers must be further to be new."""
    bar = _NEW + ring["usual"] / 2
    ring["usual"] += rate * (min(distance, bar) - ring["usual"])
    return distance / bar


@kernel(inline=True)
def _look_at_course(onsets: Onsets, index: int, look: int, shrink: float, rate: float) -> float:
    ring, course = onsets.course_rings[index], onsets.averages[index]
    distance = _distance(onsets.courses[index], ring, course, shrink)
    if rate > 0:
        waiting, last = onsets.waiting[index, look % _DELAY], onsets.last_queued[index]
        if waiting[0] < NO_VALUE:
            _remember(onsets.courses[index], ring, waiting)
        waiting[0], moved = NO_VALUE, 0.0
        for axis in range(_AVERAGES):
            moved += ((course[axis] - last[axis]) * shrink) ** 2
        if distance > _DISTINCT and (moved > _AVERAGES * _DISTINCT**2 or ring["count"] == 0):
            for axis in range(_AVERAGES):
                waiting[axis] = last[axis] = course[axis]
    return _score(ring, distance, rate)


@kernel(inline=True)
def _learn_range(channel: Any, value: float) -> None:
    channel["age"] += 1
    channel["mean"] += (value - channel["mean"]) / min(channel["age"], 1e6)
    fading = 2 / min(channel["age"] + 50, 1e6)
    channel["high"] = max(value, channel["high"] + fading * (channel["mean"] - channel["high"]))
    channel["low"] = min(value, channel["low"] + fading * (channel["mean"] - channel["low"]))


@kernel(inline=True)
def forget_wild_courses(onsets: Onsets, index: int, unit: float) -> None:
    """Start a channel afresh if its range comes from a first glitch, or from garbage."""
    channel = onsets.channels[index]
    if channel["age"] < 2 * onsets.memory or is_wild(channel["high"] - channel["low"], unit):
        channel["age"] = channel["since_seam"] = 0
        for ring in onsets.value_rings[index], onsets.course_rings[index]:
            ring["count"] = ring["group"] = ring["usual"] = 0
        for axis in range(_AVERAGES):
            onsets.averages[index, axis] = 0
        for slot in range(_DELAY):
            onsets.waiting[index, slot, 0] = NO_VALUE


@kernel(inline=True)
def _newness(
    onsets: Onsets, index: int, row: Array, scale: Any, tolerance: float, learning: bool
) -> float:
    """Take the channel's value. Return how new it or its course is, where 1 is an onset."""
    channel, averages, memory = onsets.channels[index], onsets.averages[index], onsets.memory
    value = row[index]
    if channel["age"] == 0:
        channel["mean"] = channel["low"] = channel["high"] = value
    extent = max(channel["high"] - channel["low"], tolerance / _NEW)
    if abs(value - channel["mean"]) / FAR > extent:
        value = tamed(scale)
    counted = channel["mean"] + bounded(value - channel["mean"], _REACH * extent)
    channel["since_seam"] += 1
    for axis in range(_AVERAGES):
        span = min(channel["since_seam"], memory * 4**axis / 8)
        averages[axis] += (counted - averages[axis]) / span

    rate = 1 / min(channel["age"] + 1, 32 * memory) if learning else 0.0
    ring, point = onsets.value_rings[index], row[index : index + 1]
    distance = _distance(onsets.values[index], ring, point, 1 / extent)
    if learning and distance > _DISTINCT:
        _remember(onsets.values[index], ring, point)
    newness = _score(ring, distance, rate)
    look, between = divmod(onsets.counters[0]["ticks"], max(1, memory // 16))
    if between == 0 and channel["since_seam"] > 2 * memory:
        newness = max(newness, _look_at_course(onsets, index, look, 1 / extent, rate))
    if learning:
        _learn_range(channel, counted)
    return newness if channel["age"] > 4 * memory and channel["since_seam"] > 1 else 0.0


@kernel(no_cpython_wrapper=True)
def find_onset(
    onsets: Onsets, row: Array, watched: Array, window: Window, learning: bool, seam: bool
) -> float:
    """Return the strongest onset of any channel. `watched` is the baseline's view of each."""
    onsets.counters[0]["ticks"] += 1
    now, strongest = onsets.counters[0]["ticks"], 0.0
    for index in range(row.size):
        channel, newness = onsets.channels[index], 0.0
        if seam:
            channel["since_seam"] = 0
        if row[index] == row[index]:
            scale, tolerance = window.scales[index], watched[index]["tolerance"]
            newness = _newness(onsets, index, row, scale, tolerance, learning)
        if now >= channel["quiet_until"]:  # Faults inside the known range begin here.
            strongest = max(strongest, float(watched[index]["began"]))
        if newness < 1:
            continue
        if now >= channel["quiet_until"] or newness > _ESCALATION * channel["latest"]:
            channel["latest"], channel["quiet_until"] = (
                newness,
                now + _QUIET_MEMORIES * onsets.memory,
            )
            strongest = max(strongest, newness)
        elif not learning:  # What is not learned stays new, but it does not begin again.
            channel["quiet_until"] = now + _QUIET_MEMORIES * onsets.memory
    return min(1e6, strongest)
