"""Finds onsets: a value of a channel, or a course (three averages), far from all that it remembers.

The memory goes on learning during an alarm, so a second event stands out from the first.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES
from hsom_ros.common.arrays import Array, aligned_zeros, ranged, within
from hsom_ros.core.query import Query
from hsom_ros.core.som import Map, match, new_map, note_win, recruit
from hsom_ros.models.stream.parts import records
from hsom_ros.models.stream.scaling import SMALLEST, bounded, is_garbage
from hsom_ros.models.stream.window import Window

_ONSET_DISTANCE = (
    0.04  # Ranges from all that is remembered: nearer is noise. A third of it earns a node.
)
_CLIP = 3.0  # Ranges: the most that one sample counts for, so that a glitch hides little.
_REFRACTORY = 4  # Memories without onsets, at the start and after each one: an event is told once.
_ESCALATION = 3.0  # Times the last onset: one so much stronger is a new event, even in that spell.
_MAX_RATIO = (
    1e6  # Bounds ratios, whose squares must fit float32, and the ticks that a range recalls.
)
_BURST_GROWTH = 10.0  # Times the range: a leap that widens it so much, and then ends, was garbage.
_LONGEST_BURST = (
    30  # Memories spent so far out, in one leap or in several, that make it real movement.
)


class ChannelMaps(NamedTuple):
    weights: Array  # (channels, entries, nodes), in the channel's `unit` from its `centre`.
    last_won: Array
    counters: Array
    scratch_entries: Array
    scratch_lanes: Array  # Rows: the query, the distances, and what only other kinds of map read.
    scratch_updates: Array
    scratch_ahead: Array


class Onsets(NamedTuple):
    values: ChannelMaps
    trajectories: ChannelMaps
    averages: Array
    channels: Array
    memory: int


def _new_maps(channels: int, entries: int, nodes: int) -> ChannelMaps:
    som = new_map(1, nodes, entries, np.float32, empty=True)
    weights = aligned_zeros((channels, entries, nodes), np.float32)
    last_won, counters = np.zeros((channels, nodes), within()), np.tile(som.counters, (channels, 1))
    listed, lanes = np.arange(entries, dtype=np.uint32), aligned_zeros((3, nodes), np.float32)
    return ChannelMaps(weights, last_won, counters, listed, lanes, som.updates, som.ahead)


def new_onsets(channels: int, memory: int) -> Onsets:
    """`refractory` counts down the ticks after an onset, whose score was `peak`.

    For `burst_timer` ticks, a leap may be a burst. The `old_` figures are from before it.
    """
    counts = dict.fromkeys(
        ("age", "since_seam", "refractory", "burst_timer", "ticks_out"), ranged(0)
    )
    raw: tuple[str, ...] = ("mean", "low", "high", "extent", "last", "resolution", "centre", "unit")
    raw += ("old_mean", "old_low", "old_high", "old_extent")
    values, trajectories = _new_maps(channels, 1, 64), _new_maps(channels, 3, 256)
    state = records(channels, **counts, **dict.fromkeys(raw, 0.0), peak=0.0)
    return Onsets(values, trajectories, np.zeros((channels, 3)), state, memory)


@kernel(inline=True)
def _match_point(
    maps: ChannelMaps, index: int, channel: Any, point: Array, learning: bool
) -> float:
    """Return how new `point` is to the channel's map, where 1 is an onset, and remember it."""
    query, size = Query(maps.scratch_entries, maps.scratch_lanes[0]), point.size
    end = (maps.counters[index, 0]["used"] // LANES + 1) * LANES  # `match` fills all it is given.
    distances, spare = maps.scratch_lanes[1, :end], maps.scratch_lanes[2]
    arrays = maps.weights[index], spare, spare, distances, spare, spare, maps.scratch_updates
    counts = maps.last_won[index], maps.counters[index], maps.scratch_ahead
    som = Map(*(arrays + counts + (spare, 1, spare.size, size, False, 0.0)))
    for entry in range(size):
        query.values[entry] = bounded(
            (point[entry] - channel["centre"]) / channel["unit"], _MAX_RATIO
        )
    node = match(som, query, size)
    distance = math.sqrt(distances[node] / size) if node >= 0 else _MAX_RATIO
    score: float = distance * (channel["unit"] / (_ONSET_DISTANCE * channel["extent"]))
    if learning and score > 1 / 3:  # Only recruits win, or rare extremes would go first.
        note_win(som, recruit(som, query, size, 0))
    return score


@kernel(inline=True)
def _fit_unit(onsets: Onsets, index: int, channel: Any) -> None:
    """Set the channel's `extent`, and keep its maps in a unit near that, whatever its own units."""
    # A tick and a half of an encoder is never new. Until it has moved, its size is the only clue.
    least = 1.5 / _ONSET_DISTANCE * channel["resolution"] or max(1.0, abs(channel["mean"]))
    extent = channel["extent"] = max(channel["high"] - channel["low"], least, SMALLEST)
    unit, shift = channel["unit"], channel["centre"] - channel["mean"]
    if abs(shift) > extent or not extent / 2 < unit < 2 * extent:
        for weights in onsets.values.weights[index], onsets.trajectories.weights[index]:
            for at in np.ndindex(weights.shape):
                weights[at] = bounded((weights[at] * unit + shift) / extent, _MAX_RATIO)
        channel["centre"], channel["unit"] = channel["mean"], extent


@kernel(inline=True)
def _track_burst(channel: Any, value: float, memory: int) -> None:
    """Take back the range that a burst has added, or it would hide every later onset."""
    if not channel["burst_timer"]:
        if channel["age"] < _REFRACTORY * memory:  # It has no range to go back to yet.
            return
        channel["old_low"], channel["old_high"] = channel["low"], channel["high"]
        channel["old_mean"], channel["old_extent"] = channel["mean"], channel["extent"]
    if abs(value - channel["old_mean"]) > _CLIP * channel["old_extent"]:
        channel["ticks_out"], channel["burst_timer"] = (
            channel["ticks_out"] + 1,
            _REFRACTORY * memory,
        )
        if channel["ticks_out"] > _LONGEST_BURST * memory:
            channel["ticks_out"] = channel["burst_timer"] = 0
        return
    channel["burst_timer"] -= 1
    if channel["burst_timer"]:
        return
    channel["ticks_out"] -= channel["ticks_out"] % memory  # Brief leaps never add up.
    growth = (channel["high"] - channel["low"]) / channel["old_extent"]
    if growth > _BURST_GROWTH:
        channel["low"], channel["high"] = channel["old_low"], channel["old_high"]
        channel["mean"], channel["since_seam"] = channel["old_mean"], 0
        channel["age"] *= (
            growth < _ONSET_DISTANCE * _MAX_RATIO
        )  # In so wide a unit, float32 has blurred the maps.


@kernel(inline=True)
def _onset_score(onsets: Onsets, index: int, row: Array, learning: bool) -> float:
    """Take the channel's value. Return how new it or its course is, where 1 is an onset."""
    channel, averages, memory = onsets.channels[index], onsets.averages[index], onsets.memory
    value = row[index]
    if learning and (
        channel["burst_timer"] or abs(value - channel["mean"]) > _CLIP * channel["extent"]
    ):
        _track_burst(channel, value, memory)
    if channel["age"] == 0:
        channel["mean"] = channel["low"] = channel["high"] = value
        channel["burst_timer"] = channel["ticks_out"] = 0
        channel["resolution"] = 0.0  # One left by garbage could be too fine for the range to grow.
        onsets.values.counters[index, 0]["used"] = onsets.trajectories.counters[index, 0][
            "used"
        ] = 0
    _fit_unit(onsets, index, channel)
    clipped = channel["mean"] + bounded(value - channel["mean"], _CLIP * channel["extent"])
    ticks = channel["since_seam"] = channel["since_seam"] + 1 if channel["age"] else 1
    for axis, span in enumerate((memory / 8, memory / 2, memory * 2.0)):
        rate = max(1 / ticks, 1 / span)
        averages[axis] = (1 - rate) * averages[axis] + rate * clipped
    step, channel["last"], score = abs(value - channel["last"]), value, 0.0
    if step > 0 or ticks == 1 or not learning:  # A repeat has just been learned.
        score = _match_point(onsets.values, index, channel, row[index : index + 1], learning)
    if ticks % (memory // 4) == 0:  # Looked at more often, a slow change would always find itself.
        trajectory = _match_point(onsets.trajectories, index, channel, averages, learning)
        score = max(score, trajectory * (ticks > 2 * memory))  # The slowest average has filled.
    if learning:
        channel["age"] += 1
        rate, mean = 1 / min(channel["age"], _MAX_RATIO), channel["mean"]
        channel["mean"] += rate * (clipped - mean)
        channel["high"] = max(clipped, channel["high"] + rate * (mean - channel["high"]))
        channel["low"] = min(clipped, channel["low"] + rate * (mean - channel["low"]))
        if step > 0 and ticks > 1 and not 0 < channel["resolution"] < step:
            channel["resolution"] = step
    return score if channel["age"] > _REFRACTORY * memory and ticks > 1 else 0.0


@kernel(callee_only=True)
def find_onset(
    onsets: Onsets, row: Array, window: Window, blamed: int, learning: bool, seam: bool
) -> float:
    """Return the strongest onset of any channel. `blamed` is one that a new alarm names, or -1."""
    strongest = 0.0
    for index in range(row.size):
        channel = onsets.channels[index]
        if window.scratch_restarted[index]:  # Its range may come from a first glitch, or garbage.
            garbage = is_garbage(channel["high"] - channel["low"], window.scales[index]["unit"])
            if garbage or channel["age"] < 2 * onsets.memory:
                channel["age"] = 0
        if seam:
            channel["since_seam"] = 0
        score = _onset_score(onsets, index, row, learning) if row[index] == row[index] else 0.0
        refractory = channel["refractory"] = max(0, channel["refractory"] - 1)
        if score >= 1 and (not refractory or score > _ESCALATION * channel["peak"]):
            channel["peak"], channel["refractory"] = score, _REFRACTORY * onsets.memory
            strongest = max(strongest, score)
        elif score >= 1 and not learning:  # It stays new, but it does not begin again.
            channel["refractory"] = _REFRACTORY * onsets.memory
        elif index == blamed and not refractory:  # Faults inside the known range begin here.
            strongest = max(strongest, 1.0)
    return min(_MAX_RATIO, strongest)
