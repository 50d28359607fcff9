"""What each node of each layer stands for, as a piece of the run, and how often it fired.

A node's weights are over pooled, scaled taps or over the spikes below, so they do not plot as a
signal. A node is shown by the stretch of real signal that it matched best.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.models.stream.model import StreamModel
from hsom_ros.views.report.digest import extremes
from hsom_ros.views.report.tick_cache import TickCache

POINTS = 64  # In one snippet. A longer one gives the lowest and highest of each stretch.
ALL_POINTS = 300_000  # In all snippets together. It decides how many channels have them.
MISSING = 255


class LayerMap(NamedTuple):
    """Arrays with a row for each node."""

    columns: int
    span: int  # The ticks in a snippet.
    used: np.ndarray
    spikes: np.ndarray
    alarm_spikes: np.ndarray
    times: np.ndarray  # When its snippet ends. NaN if it never fired.
    snippets: np.ndarray  # (nodes, channels, points): 0 to 254 across each channel's range.


def make_maps(
    trace: TickCache, model: StreamModel, ranking: Sequence[int]
) -> tuple[list[int], list[LayerMap]]:
    """Return the channels that have snippets, the first of `ranking`, and each layer's map."""
    grids = [_grid(model, number) for number in range(len(model.layers))]
    sizes = [len(used) for _, used in grids]
    channels = list(ranking[: max(1, ALL_POINTS // (POINTS * sum(sizes)))])
    spikes, alarm_spikes, tick_sums = np.zeros((3, len(sizes), max(sizes)))
    for layer, ticks, nodes, in_alarm, _ in _spikes(trace):
        for sums, weights in ((spikes, None), (alarm_spikes, in_alarm), (tick_sums, ticks)):
            sums[layer] += np.bincount(nodes, weights, max(sizes))
    best = _best_matches(trace, tick_sums // np.maximum(spikes, 1))

    spans = {"sequence": model.spans.sequence_memory, "state": model.spans.state_memory}
    maps = []
    for layer, (role, (columns, used)) in enumerate(zip(model.roles, grids, strict=True)):
        span = min(spans.get(role, model.spans.memory), trace.ticks_at_once)
        ticks = best[layer, : len(used)].tolist()
        fired, alarmed = (sums[layer, : len(used)].astype(int) for sums in (spikes, alarm_spikes))
        times = np.array([trace.time_of(tick) if tick >= 0 else np.nan for tick in ticks])
        snippets = np.array([_snippet(trace, tick, span, channels) for tick in ticks])
        maps.append(LayerMap(columns, span, used, fired, alarmed, times, _as_bytes(snippets)))
    return channels, maps


def _grid(model: StreamModel, number: int) -> tuple[int, np.ndarray]:
    """Return a layer's number of columns, and whether each node is in use."""
    layer: Any = model.layers[number]
    if model.roles[number] == "phase":
        return len(layer.prototypes), np.isfinite(layer.prototypes[..., 0]).ravel()
    return layer.config.columns, np.arange(layer.config.nodes) < layer.nodes_used


def _spikes(
    trace: TickCache,
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield a layer, and some of its spikes: ticks, nodes, whether in an alarm, and distances."""
    for start, records in trace.pieces():
        for layer, winners in enumerate(records["winners"].T):
            at = np.flatnonzero(winners >= 0)
            facts = records["alarm"][at], records["distances"][at, layer]
            yield layer, start + at, winners[at].astype(np.intp), *facts


def _best_matches(trace: TickCache, earliest: np.ndarray) -> np.ndarray:
    """Return the tick of each node's nearest match, or -1, as (layers, nodes).

    A node moves as it learns, so only its later spikes count: those from `earliest` on.
    """
    best, nearest = np.full(earliest.shape, -1), np.full(earliest.shape, np.inf, np.float32)
    for layer, ticks, nodes, _, distances in _spikes(trace):
        late = ticks >= earliest[layer, nodes]
        ticks, nodes, distances = ticks[late], nodes[late], np.nan_to_num(distances[late])
        np.minimum.at(nearest[layer], nodes, distances)
        at_nearest = distances == nearest[layer, nodes]
        np.maximum.at(best[layer], nodes[at_nearest], ticks[at_nearest])
    return best


def _snippet(trace: TickCache, tick: int, span: int, channels: list[int]) -> np.ndarray:
    """Return the `span` ticks that end on `tick`, as (channels, points)."""
    values = np.full((span, len(channels)), np.nan, np.float32)
    if tick >= 0:
        known = trace.read(max(0, tick + 1 - span), tick + 1)["signal"][:, channels]
        values[span - len(known) :] = known
    if span <= POINTS:
        return values.T
    edges = np.linspace(0, span, POINTS // 2 + 1).astype(np.intp)
    return np.stack(extremes(values, edges[:-1], edges[1:] - 1), 1).reshape(POINTS, -1).T


def _as_bytes(snippets: np.ndarray) -> np.ndarray:
    """Put all of a layer's snippets of a channel on one scale, which a wild few cannot flatten."""
    scaled = np.full(snippets.shape, MISSING, np.uint8)
    for channel in range(snippets.shape[1]):
        values = snippets[:, channel].astype(float)
        if (known := np.isfinite(values)).any():
            low, high = np.percentile(values[known], [0.5, 99.5])
            shares = 0.5 + (values[known] - (low + high) / 2) / (high - low or 1)
            scaled[:, channel][known] = np.rint((MISSING - 1) * shares.clip(0, 1))
    return scaled
