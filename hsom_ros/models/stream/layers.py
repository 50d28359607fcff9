"""The layers of a stream model, the adapters that give them their input, and their reports.

The shape layer matches the context on each tick. The sequence layer holds, in a wave memory,
which shapes came in which order. The state layer matches the slow summary. All three recruit: a
pattern that is far from every node gets a node of its own, so old nodes keep their meaning.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.state_pointer import dereference
from hsom_ros.common.arrays import Array, registers
from hsom_ros.common.errors import InputError
from hsom_ros.common.inputs import as_row
from hsom_ros.core.config import LayerConfig
from hsom_ros.core.flags import FROZEN, QUIET, RESET, SILENCE, SKIP
from hsom_ros.core.layer import Layer
from hsom_ros.core.tick import LayerState, layer_step
from hsom_ros.models.stream.config import Spans, StreamConfig
from hsom_ros.models.stream.parts import REFUSED, EnginePart, refuse_foreign
from hsom_ros.models.stream.preprocessor import Preprocessor
from hsom_ros.storage.model_file import prefixed

# A report: the nearest node (-1 if the layer matched nothing on this tick), its squared distance
# before any recruiting, whether it was recruited, and then the squared distance of each node.
WINNER, DISTANCE, RECRUITED, DISTANCES = range(4)
UNUSED = 1e30
"""The distance of a node that is not in use."""

_MOST_DISTANCE = 1e38
_WAVE_CELLS = 8
_WAVE_RETENTION = 3
_SLOTS = _WAVE_CELLS * _WAVE_RETENTION
# Squared distances: for each entry of the context, and for the whole wave.
NEW_SHAPE = 0.07
NEW_SEQUENCE = 0.9


class AdapterState(NamedTuple):
    layer: LayerState
    histogram: Array  # Of the spikes from below since its last step. Empty if it reads the input.
    counters: Array
    first: int  # The layer's share of the input vector.
    end: int
    stride: int  # Ticks between the steps of a layer that reads spikes.


class LayerAdapter(EnginePart):
    """Gives a layer its input: a slice of the vector, or a histogram of layer 1's spikes."""

    def __init__(
        self, index: int, layer: Layer, input_size: int, reads: slice, stride: int = 0
    ) -> None:
        self.layer = layer
        self._index = index
        self.source = 0 if stride else -1
        self.report_size = DISTANCES + layer.config.nodes
        self._input_size = input_size
        histogram = np.zeros(layer.n_inputs if stride else 0)
        counters = registers(since_seam=0, distance=0.0)
        self.state = AdapterState(layer.state, histogram, counters, reads.start, reads.stop, stride)

    def step(self, vector: Any, spike: int, flags: int) -> tuple[int, Array]:
        if self.source < 0:
            vector = as_row(vector, self._input_size)
        elif SILENCE <= spike < self.layer.n_inputs:
            vector = np.zeros(0)
        else:
            raise InputError(f"A spike is a node below {self.layer.n_inputs} or -1, not {spike}.")
        report = np.empty(self.report_size)
        flags |= 0 if self.layer.learning else FROZEN
        fired = self.engine.step_part(self._index, flags, int(spike), vector, report)[0]
        if fired == REFUSED:
            refuse_foreign("The layer's input")
        return fired, report

    def arrays(self) -> dict[str, Array]:
        own = {"histogram": self.state.histogram, "counters": self.state.counters}
        return self.layer.arrays() | prefixed("adapter", own)


def new_layer(inputs: int, nodes: int, map_learning: bool, **settings: Any) -> Layer:
    """Return a core layer on the squarest grid of `nodes`, with no memory or gate by default."""
    rows = max(side for side in range(1, math.isqrt(nodes) + 1) if nodes % side == 0)
    schedule = {"schedule": "mean", "final_rate": 0.002}
    if not map_learning:
        schedule = {"schedule": "manual", "rate": 0}
    shared = {"rows": rows, "columns": nodes // rows, "memory": "none", "period": 1}
    return Layer(inputs, LayerConfig.from_mapping(shared | schedule | settings))


def new_adapters(
    preprocessor: Preprocessor, config: StreamConfig, spans: Spans
) -> dict[str, LayerAdapter]:
    """Return the layers that `config` asks for, bottom first, by role."""
    size, context, summary = preprocessor.size, preprocessor.context, preprocessor.summary
    width = context.stop - context.start
    shapes = new_layer(
        width,
        config.shape_nodes,
        config.map_learning,
        recruit_distance=NEW_SHAPE * width,
        reuse_after=64 * spans.memory,
        period=spans.memory // 8 if config.gate else 1,
        threshold=width,
    )
    adapters = {"shape": LayerAdapter(0, shapes, size, context)}
    if config.sequence_nodes:
        sequences = new_layer(
            config.shape_nodes,
            config.sequence_nodes,
            config.map_learning,
            memory=config.sequence_kind,
            length=_WAVE_CELLS if config.sequence_kind == "wave" else _SLOTS,
            retention=_WAVE_RETENTION,
            forecast=False,
            recruit_distance=NEW_SEQUENCE,
            reuse_after=100 * _SLOTS,
        )
        stride = max(1, spans.sequence_memory // _SLOTS)
        adapters["sequence"] = LayerAdapter(len(adapters), sequences, size, slice(0, 0), stride)
    if config.state_nodes:
        states = new_layer(
            summary.stop - summary.start,
            config.state_nodes,
            config.map_learning,
            recruit_distance=config.state_distance,
            reuse_after=20_000,
        )
        adapters["state"] = LayerAdapter(len(adapters), states, size, summary)
    return adapters


@kernel(inline=True)
def is_valid_report(report: Array) -> bool:
    """Return whether a layer could have made `report`. Its winner is used as an index."""
    valid = SILENCE <= report[WINNER] < report.size - DISTANCES
    for entry in range(DISTANCE, report.size):
        valid &= 0 <= report[entry] <= _MOST_DISTANCE
    return valid


@kernel(inline=True)
def _count_spike(adapter: AdapterState, spike: int) -> int:
    """Count `spike`, and return the layer's flags. When due, take the roots of the shares."""
    histogram, ticks = adapter.histogram, adapter.counters[0]["since_seam"]
    if (ticks - 1) % adapter.stride == 0:
        for node in range(histogram.size):
            histogram[node] = 0
    if spike != SILENCE:
        histogram[spike] += 1
    if ticks % adapter.stride:
        return SKIP
    total = 1e-9
    for node in range(histogram.size):
        total += histogram[node]
    for node in range(histogram.size):
        histogram[node] = math.sqrt(histogram[node] / total)
    # Until the memory has filled again after a seam, it would look like nothing seen before.
    return QUIET if ticks < 3 * _SLOTS * adapter.stride else 0


@kernel(callee_only=True)
def adapter_step(
    adapter: AdapterState, vector: Array, spike: int, flags: int, report: Array
) -> int:
    """Step the layer, fill `report`, and return the layer's spike."""
    counters, latest = adapter.counters[0], adapter.layer.latest[0]
    flags &= RESET | FROZEN
    counters["since_seam"] = 1 if flags & RESET else counters["since_seam"] + 1
    if adapter.histogram.size:
        values = adapter.histogram
        flags |= _count_spike(adapter, spike)
    else:
        values = vector[adapter.first : adapter.end]
        flags |= int(vector[adapter.first - 1]) & (FROZEN | SKIP)
    fired, winner = SILENCE, SILENCE
    if flags & RESET or not flags & SKIP:
        fired = layer_step(dereference(adapter.layer), values, SILENCE, flags)
        winner = latest["winner"]
    distances, reported = adapter.layer.som.distances, report[DISTANCES:]
    if winner != SILENCE:
        counters["distance"] = latest["distance"]
    for node in range(reported.size):
        reported[node] = (
            distances[node] if winner != SILENCE and distances[node] < UNUSED else UNUSED
        )
    report[WINNER], report[DISTANCE] = winner, counters["distance"]
    report[RECRUITED] = winner != SILENCE and latest["recruited"] != 0
    return fired
