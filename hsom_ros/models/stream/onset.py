"""Finds onsets by nearest neighbour: a point that is far from all that a channel has shown.

Each channel has a map of its values, and one of its trajectories, which are three exponential
moving averages. They go on learning during an alarm, so a second event stands out from the first.
They are scaled by range, and not by the core's scaler, since an onset is a step out of the range.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, records
from hsom_ros.core.channel_maps import ChannelMaps, change_unit, channel_map, new_channel_maps
from hsom_ros.core.recruiting import free_all_nodes, note_win, recruit
from hsom_ros.core.scaler import SMALLEST, bounded, is_garbage
from hsom_ros.core.som import match
from hsom_ros.models.stream.window import Window

# A range is a channel's own, from `low` to `high`. A memory is the setting of that name.
_THRESHOLD = 0.04  # Ranges from every node that make an onset. Nearer is noise.
_RECRUIT_SCORE = 1 / 3  # Of the threshold: a point so far from every node gets its own.
_ENCODER_TICKS = 1.5  # Steps of a channel's resolution that are never an onset.
_CLIP = 3.0  # Ranges: the most that one sample counts for, so that a glitch hides little.
_REFRACTORY = 4  # Memories without onsets, at the start and after each: an event is told once.
_ESCALATION = 3.0  # Times the last onset: one so much stronger is a new event even then.
_BURST_GROWTH = 10.0  # Times the range: a jump that widens it so much, and ends, was garbage.
_LONGEST_BURST = 30  # Memories spent so far out, in one jump or several, that make it movement.
_HUGE = 1e6  # Bounds ratios, whose squares must fit float32, and the ticks that a range recalls.
_VALUE_NODES, _TRAJECTORY_NODES = 64, 256


class Onsets(NamedTuple):
    values: ChannelMaps  # Both in the channel's `unit`, from its `centre`.
    trajectories: ChannelMaps
    averages: Array
    channels: Array
    memory: int


def new_onsets(channels: int, memory: int) -> Onsets:
    """`refractory` counts down the ticks after an onset, whose score was `peak`.

    While `burst_timer` runs, a jump may be a burst. The `old_` figures are from before it.
    """
    counts = ("age", "since_seam", "refractory", "burst_timer", "ticks_out")
    raw: tuple[str, ...] = ("mean", "low", "high", "extent", "last", "resolution", "centre", "unit")
    raw += ("old_mean", "old_low", "old_high", "old_extent")
    values = new_channel_maps(channels, 1, _VALUE_NODES)
    trajectories = new_channel_maps(channels, 3, _TRAJECTORY_NODES)
    state = records(
        channels, **dict.fromkeys(counts, ranged(0)), **dict.fromkeys(raw, 0.0), peak=0.0
    )
    return Onsets(values, trajectories, np.zeros((channels, 3)), state, memory)


@kernel(inline=True)
def _match_point(
    maps: ChannelMaps, index: int, channel: Any, point: Array, learning: bool
) -> float:
    """Return the distance to the nearest node, where 1 is an onset. Recruit one if far."""
    (som, query), size = channel_map(maps, index), point.size
    for entry in range(size):
        query.values[entry] = bounded((point[entry] - channel["centre"]) / channel["unit"], _HUGE)
    node = match(som, query, size)
    distance = math.sqrt(som.distances[node] / size) if node >= 0 else _HUGE
    score: float = distance * (channel["unit"] / (_THRESHOLD * channel["extent"]))
    if learning and score > _RECRUIT_SCORE:  # Only recruits win, or rare extremes would go first.
        note_win(som, recruit(som, query, size, 0))
    return score


@kernel(inline=True)
def _fit_unit(onsets: Onsets, index: int, channel: Any) -> None:
    """Set the channel's `extent`, and keep its maps in a unit near that, whatever its own units."""
    # Until a channel has moved, its size is the only clue to its range.
    least = _ENCODER_TICKS / _THRESHOLD * channel["resolution"] or max(1.0, abs(channel["mean"]))
    extent = channel["extent"] = max(channel["high"] - channel["low"], least, SMALLEST)
    unit, shift = channel["unit"], channel["centre"] - channel["mean"]
    if abs(shift) > extent or not extent / 2 < unit < 2 * extent:
        change_unit(onsets.values, index, unit, shift, extent, _HUGE)
        change_unit(onsets.trajectories, index, unit, shift, extent, _HUGE)
        channel["centre"], channel["unit"] = channel["mean"], extent


@kernel(inline=True)
def _track_burst(channel: Any, value: float, memory: int) -> None:
    """Restore the range after a burst of garbage, which would hide every later onset."""
    if not channel["burst_timer"]:
        if channel["age"] < _REFRACTORY * memory:  # It has no range to go back to yet.
            return
        channel["old_low"], channel["old_high"] = channel["low"], channel["high"]
        channel["old_mean"], channel["old_extent"] = channel["mean"], channel["extent"]
    if abs(value - channel["old_mean"]) > _CLIP * channel["old_extent"]:
        channel["ticks_out"] += 1
        channel["burst_timer"] = _REFRACTORY * memory
        if channel["ticks_out"] > _LONGEST_BURST * memory:
            channel["ticks_out"] = channel["burst_timer"] = 0
        return
    channel["burst_timer"] -= 1
    if channel["burst_timer"]:
        return
    channel["ticks_out"] -= channel["ticks_out"] % memory  # Brief jumps never add up.
    growth = (channel["high"] - channel["low"]) / channel["old_extent"]
    if growth > _BURST_GROWTH:
        channel["low"], channel["high"] = channel["old_low"], channel["old_high"]
        channel["mean"], channel["since_seam"] = channel["old_mean"], 0
        channel["age"] *= growth < _THRESHOLD * _HUGE  # In a wider unit, float32 blurred the maps.


@kernel(inline=True)
def _onset_score(onsets: Onsets, index: int, row: Array, learning: bool) -> float:
    """Take the channel's value. Return the higher score of the value and the trajectory."""
    channel, averages, memory = onsets.channels[index], onsets.averages[index], onsets.memory
    value = row[index]
    outside = abs(value - channel["mean"]) > _CLIP * channel["extent"]
    if learning and (channel["burst_timer"] or outside):
        _track_burst(channel, value, memory)
    if channel["age"] == 0:
        channel["mean"] = channel["low"] = channel["high"] = value
        channel["burst_timer"] = channel["ticks_out"] = 0
        channel["resolution"] = 0.0  # One left by garbage could be too fine for the range to grow.
        free_all_nodes(channel_map(onsets.values, index)[0])
        free_all_nodes(channel_map(onsets.trajectories, index)[0])
    _fit_unit(onsets, index, channel)
    clipped = channel["mean"] + bounded(value - channel["mean"], _CLIP * channel["extent"])
    ticks = channel["since_seam"] = channel["since_seam"] + 1 if channel["age"] else 1
    for axis, span in enumerate((memory / 8, memory / 2, memory * 2.0)):
        rate = max(1 / ticks, 1 / span)
        averages[axis] = (1 - rate) * averages[axis] + rate * clipped
    step, channel["last"], score = abs(value - channel["last"]), value, 0.0
    if step > 0 or ticks == 1 or not learning:  # A repeat has just been learned.
        score = _match_point(onsets.values, index, channel, row[index : index + 1], learning)
    if ticks % (memory // 4) == 0:  # Matched more often, a slow change would match its own past.
        trajectory = _match_point(onsets.trajectories, index, channel, averages, learning)
        score = max(score, trajectory * (ticks > 2 * memory))  # The slowest average has filled.
    if learning:
        channel["age"] += 1
        rate, mean = 1 / min(channel["age"], _HUGE), channel["mean"]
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
    return min(_HUGE, strongest)
