"""A merge SOM with a gamma memory: the core's map, given each reading and what led up to it.

The map's input is a stack of the reading and its contexts. After each sample a context moves
toward the level above it, so level k is a blurred view of about 2k paces ago. The levels are
partly read back from the winning cell, which cleans them of noise and fills in what is missing.
"""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, ranged, registers
from hsom_ros.common.errors import InputError
from hsom_ros.core.config import MAX_WEIGHTS, LayerConfig
from hsom_ros.core.flags import FROZEN, RESET
from hsom_ros.core.query import Query, list_present, new_query
from hsom_ros.core.schedule import Schedule, new_schedule, update_map
from hsom_ros.core.som import (
    Map,
    map_arrays,
    match,
    new_map,
    read_weights,
    weight_of,
    write_weights,
)
from hsom_ros.models.phase.config import MergeConfig

# A new map starts at this rate, and is half way to its final one after this many updates.
_FIRST_RATE, _UNFOLDING_UPDATES = 0.5, 150
_LEAST_STEP_SIZE = 1e-3  # Cells that would move less are left alone, so an update stays local.


class MergeMap(NamedTuple):
    som: Map
    query: Query
    schedule: Schedule
    stack: Array  # The reading, and then each context times `context_weight`.
    counters: Array
    context_weight: float
    persistence: float
    feedback: float


def new_merge_map(channels: int, config: MergeConfig, rng: np.random.Generator) -> MergeMap:
    side, entries = config.side, (1 + config.depth) * channels
    if side**2 * entries > MAX_WEIGHTS:
        raise InputError(
            f"{side**2} cells of {entries} entries pass the limit of {MAX_WEIGHTS} weights. "
            "Lower side or depth."
        )
    som = new_map(side, side, entries, np.float32)._replace(least_step_size=_LEAST_STEP_SIZE)
    write_weights(som, 2 * rng.random((side**2, entries), np.float32) - 1)
    unfolding = LayerConfig(
        width=max(config.width, side / 4),
        rate=max(config.rate, _FIRST_RATE),
        final_width=config.width,
        final_rate=config.rate,
        settle=_UNFOLDING_UPDATES,
    )
    return MergeMap(
        som=som,
        query=new_query(entries, np.float32),
        schedule=new_schedule(unfolding),
        stack=np.zeros(entries, np.float32),
        counters=registers(owed=ranged(0.0, 0, 1)),
        context_weight=config.context_weight,
        persistence=config.persistence,
        feedback=config.feedback,
    )


def merge_arrays(merge: MergeMap) -> dict[str, Array]:
    """Return live views of all that one sample leaves for the next."""
    of_map = map_arrays(merge.som)
    kept = {name: of_map[name] for name in ("map.weights", "map.updates", "map.counters")}
    return kept | {"stack": merge.stack, "counters": merge.counters}


def merge_prototypes(merge: MergeMap, channels: int) -> Array:
    """Return each cell's reading in deviations, as [x, y, channel]."""
    return read_weights(merge.som)[:, :channels].reshape(merge.som.rows, -1, channels)


@kernel(inline=True)
def _advance_contexts(merge: MergeMap, channels: int, winner: int, pace: float) -> None:
    """Move each context toward the level above it, both blended with the winner's weights."""
    stack, som, feedback = merge.stack, merge.som, merge.feedback
    for entry in range(stack.size - 1, channels - 1, -1):
        above = entry - channels
        own = stack[entry] + feedback * (weight_of(som, entry, winner) - stack[entry])
        newer = stack[above] + feedback * (weight_of(som, above, winner) - stack[above])
        if above < channels:
            newer = (
                newer if newer == newer else weight_of(som, above, winner)
            ) * merge.context_weight
        # The offset keeps the contexts of a channel at rest from becoming denormal.
        stack[entry] += (newer + merge.persistence * (own - newer) - stack[entry]) / pace + 1e-15


@kernel(inline=True)
def merge_step(
    merge: MergeMap, reading: Array, present: int, pace: float, flags: int
) -> tuple[float, float, float]:
    """Take a scaled reading with `present` channels. Return the winner's x, y and distance."""
    som, stack, counters = merge.som, merge.stack, merge.counters[0]
    for entry in range(stack.size if flags & RESET else 0):
        stack[entry] = 0
    for channel in range(reading.size):
        stack[channel] = reading[channel]
    count = list_present(merge.query, stack)
    winner = match(som, merge.query, count)
    distance = float(som.distances[winner])
    if present and not flags & FROZEN:
        # One update a pace. With more, a slow signal would drag one cell along with it.
        counters["owed"] += 1 / pace
        if counters["owed"] >= 1:
            counters["owed"] -= 1
            update_map(som, merge.schedule, merge.query, count, winner)
    _advance_contexts(merge, reading.size, winner, pace)
    return float(winner // som.columns), float(winner % som.columns), distance
