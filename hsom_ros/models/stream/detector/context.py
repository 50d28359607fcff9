"""The context layer: a core map of the frames, whose nodes choose the local models."""

from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.state_pointer import dereference
from hsom_ros.common.arrays import Array, aligned_zeros, ranged, registers
from hsom_ros.core.flags import SILENCE
from hsom_ros.core.recruiting import (
    convert_entry,
    free_all_nodes,
    nodes_in_use,
    recruit_over_redundant,
)
from hsom_ros.core.som import truncated_distances, weight_of
from hsom_ros.core.tape import list_tape
from hsom_ros.core.tick import LayerState, layer_step
from hsom_ros.models.stream.detector.constants import DAY, MISMATCH, SETTLE, SHORT
from hsom_ros.models.stream.detector.features import FEATURES, VIBRATION
from hsom_ros.models.stream.detector.local_models import LocalModels, forget_node, learn_frame

_BLENDED = 3


class Context(NamedTuple):
    layer: LayerState
    scales: Array  # What each feature is multiplied by for the map.
    caps: Array  # The most that each channel adds to a distance.
    counters: Array
    scratch_query: Array
    scratch_distances: Array
    scratch_nodes: Array


def new_context(layer: LayerState, features: int) -> Context:
    return Context(
        layer=layer,
        scales=np.ones(features),
        caps=np.full(features // FEATURES, MISMATCH / 2),
        counters=registers(frames=ranged(0), since_recruit=0, usual=0.0, far=0.0),
        scratch_query=np.zeros(features),
        scratch_distances=aligned_zeros(layer.som.distances.shape, np.float32),
        scratch_nodes=np.zeros(_BLENDED, np.int64),
    )


@kernel(callee_only=True)
def match_frame(context: Context, frame: Array, flags: int) -> int:
    """Step the layer, and return how many of the nearest nodes are now in `scratch_nodes`.

    They are ranked by a truncated squared distance, in which each channel's term is capped. One
    faulty channel then cannot choose the nodes that judge it.
    """
    query, som, distances = context.scratch_query, context.layer.som, context.scratch_distances
    for feature in range(frame.size):
        query[feature] = frame[feature] * context.scales[feature]
    layer_step(dereference(context.layer), query, SILENCE, flags)
    # Vibration has a cap of its own, since a channel that shakes still has a level.
    truncated_distances(dereference(som), query, context.caps, FEATURES, VIBRATION, distances)
    used = nodes_in_use(som)
    for rank in range(min(used, _BLENDED)):
        nearest = 0
        for node in range(used):
            if distances[node] < distances[nearest]:
                nearest = node
        context.scratch_nodes[rank], distances[nearest] = nearest, np.inf
    return min(used, _BLENDED)


@kernel(inline=True)
def offset_from_node(context: Context, feature: int) -> float:
    """Return how far a feature is above the nearest node, in the map's scale."""
    weight = weight_of(context.layer.som, feature, context.scratch_nodes[0])
    return context.scratch_query[feature] - weight


@kernel(inline=True)
def move_feature(context: Context, feature: int, gain: float, shift: float, scale: float) -> None:
    """Follow a feature that becomes `gain * feature + shift`, and give it a new scale."""
    convert_entry(context.layer.som, feature, context.scales[feature], gain, shift, scale)
    context.scales[feature] = scale


@kernel(inline=True)
def grow_map(context: Context, models: LocalModels) -> None:
    """Recruit a node at the frame that was just learned, if it is far or the map is due one.

    The map grows with the square root of the frames. A full one gives up its most redundant node,
    but only to something that stays far from all.
    """
    counters, layer, som = context.counters[0], context.layer, context.layer.som
    nodes = len(models.counts) - 1
    counters["frames"] += 1
    counters["since_recruit"] += 1
    distance, usual, used = layer.latest[0]["distance"], counters["usual"], nodes_in_use(som)
    counted = min(distance, MISMATCH * usual) if counters["frames"] > SHORT else distance
    counters["usual"] += (counted - usual) / min(1 + counters["frames"] / 4, DAY)
    counters["far"] += ((distance > MISMATCH * usual) - counters["far"]) / SHORT
    new = counters["far"] > 0.5 and distance > MISMATCH * usual
    due = used < nodes and used * used < counters["frames"] and distance > usual
    if counters["since_recruit"] < SETTLE or not (new or due) or nodes == 1:
        return
    query, counters["since_recruit"] = dereference(layer.query), 0
    count = list_tape(dereference(layer.tape), query, 1)
    forget_node(models, recruit_over_redundant(dereference(som), query, count))


@kernel(inline=True)
def clear_map(context: Context, models: LocalModels) -> None:
    free_all_nodes(context.layer.som)
    context.counters[0]["frames"] = 0
    for node in range(len(models.counts)):
        forget_node(models, node)


@kernel(inline=True)
def update_nearest_models(context: Context, models: LocalModels, frame: Array, flags: int) -> None:
    """Update the nearest nodes' models: the second half as much as the first, and so on."""
    for rank in range(match_frame(context, frame, flags)):
        learn_frame(models, context.scratch_nodes[rank], frame, 0.5**rank)
