"""One small recruiting map for each channel, stored together."""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.simd import LANES
from hsom_ros.common.arrays import Array, aligned_zeros, within
from hsom_ros.core.query import Query
from hsom_ros.core.scaler import bounded
from hsom_ros.core.som import Map, new_map


class ChannelMaps(NamedTuple):
    weights: Array  # (channels, entries, nodes)
    last_won: Array
    counters: Array
    scratch_entries: Array
    scratch_lanes: Array  # Rows: the query, the distances, and what only other kinds of map read.
    scratch_updates: Array
    scratch_ahead: Array


def new_channel_maps(channels: int, entries: int, nodes: int) -> ChannelMaps:
    som = new_map(1, nodes, entries, np.float32, empty=True)
    weights = aligned_zeros((channels, entries, nodes), np.float32)
    last_won, counters = np.zeros((channels, nodes), within()), np.tile(som.counters, (channels, 1))
    listed, lanes = np.arange(entries, dtype=np.uint32), aligned_zeros((3, nodes), np.float32)
    return ChannelMaps(weights, last_won, counters, listed, lanes, som.updates, som.ahead)


@kernel(inline=True)
def channel_map(maps: ChannelMaps, index: int) -> tuple[Map, Query]:
    """Return one channel's map, for `match` and `recruit`, and a query that lists every entry."""
    end = (maps.counters[index, 0]["used"] // LANES + 1) * LANES  # `match` fills all it is given.
    distances, spare = maps.scratch_lanes[1, :end], maps.scratch_lanes[2]
    arrays = maps.weights[index], spare, spare, distances, spare, spare, maps.scratch_updates
    counts = maps.last_won[index], maps.counters[index], maps.scratch_ahead
    shape = spare, 1, spare.size, maps.scratch_entries.size, False, 0.0
    return Map(*(arrays + counts + shape)), Query(maps.scratch_entries, maps.scratch_lanes[0])


@kernel(inline=True)
def change_unit(
    maps: ChannelMaps, index: int, old: float, shift: float, new: float, limit: float
) -> None:
    """Convert one channel's weights from the unit `old` to `new`, and clip them at `limit`."""
    weights = maps.weights[index]
    for at in np.ndindex(weights.shape):
        weights[at] = bounded((weights[at] * old + shift) / new, limit)
