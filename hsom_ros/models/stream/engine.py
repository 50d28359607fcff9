"""The one kernel that Python calls, to step the whole of a stream model or any part of it.

With one way in, a model is compiled once for `step`, `run` and every node.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.denormals import flush_denormals, restore_mode
from hsom_ros._jit.state_pointer import StatePointerOwner, bound, item_pointer
from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import RESET, SILENCE
from hsom_ros.models.stream.detector.judging import CALIBRATING, detector_step
from hsom_ros.models.stream.detector.report import is_valid_detector_report
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.layers import DISTANCE, AdapterState, adapter_step, is_valid_report
from hsom_ros.models.stream.monitor import PER_SAMPLE, MonitorState, monitor_step
from hsom_ros.models.stream.parts import (
    DETECTOR,
    MONITOR,
    PREPROCESSOR,
    REFUSED,
    WHOLE,
    StepPart,
    Verdict,
)
from hsom_ros.models.stream.preprocessor import PreprocessorState, is_valid_vector, preprocess

VERDICTS = 4
_LAYERS = 3
_NO_RESULTS = np.zeros(0, np.int64), np.zeros(0), np.zeros(0)


class _Joined(NamedTuple):
    preprocessor: PreprocessorState
    adapters: tuple[AdapterState, ...]  # Always _LAYERS, so that all models share one kernel.
    detector: DetectorState
    monitor: MonitorState
    vector: Array
    reports: Array
    report_edges: Array  # Of the feeds in use, and then of the detector.
    channels: int


class Engine(StatePointerOwner):
    """Holds the parts' states. It checks values; its callers check sizes, and pass float64."""

    def __init__(
        self,
        preprocessor: PreprocessorState,
        adapters: Sequence[AdapterState],
        detector: DetectorState,
        monitor: MonitorState,
        vector_size: int,
        report_sizes: Sequence[int],
    ) -> None:
        self.state = _Joined(
            preprocessor=preprocessor,
            adapters=tuple([*adapters] * _LAYERS)[:_LAYERS],
            detector=detector,
            monitor=monitor,
            vector=np.zeros(vector_size),
            reports=np.zeros(sum(report_sizes)),
            report_edges=np.cumsum([0, *report_sizes]),
            channels=len(preprocessor.window.scales),
        )

    @cached_property
    def advance(self) -> Callable[..., Verdict]:
        """`_advance`, with the model given."""
        return bound(_advance, self.state_pointer, *_NO_RESULTS, 0, 0, 0, np.zeros(0), np.zeros(0))

    @cached_property
    def step_part(self) -> StepPart:
        return partial(self.advance, *_NO_RESULTS)


@kernel(inline=True)
def _step_part(
    model: _Joined, part: int, flags: int, spike: int, inputs: Array, outputs: Array
) -> Verdict:
    """What one part is given has come over a network, so it is checked before it is used."""
    answer, size, edges = REFUSED, model.vector.size, model.report_edges
    if part == PREPROCESSOR:
        if _is_bounded(inputs):
            preprocess(model.preprocessor, inputs, flags, outputs)
            answer = 0
    elif part == MONITOR:
        vector, reports = inputs[:size], inputs[size:]
        valid = is_valid_vector(vector, model.channels)
        for layer in range(edges.size - 2):
            valid &= is_valid_report(reports[edges[layer] : edges[layer + 1]])
        if valid and is_valid_detector_report(reports[edges[edges.size - 2] :]):
            return monitor_step(model.monitor, vector, reports, flags, outputs)
    elif part == DETECTOR:
        if is_valid_vector(inputs, model.channels):
            answer = detector_step(model.detector, inputs[size - model.channels :], flags, outputs)
    elif inputs.size == 0 or is_valid_vector(inputs, model.channels):
        answer = adapter_step(item_pointer(model.adapters, part), inputs, spike, flags, outputs)
    return answer, 0.0, 0.0, 0


@kernel(inline=True)
def _step_whole(
    model: _Joined,
    flags: int,
    rows: Array,
    outputs: Array,
    winners: Array,
    distances: Array,
    verdicts: Array,
) -> Verdict:
    """Take each row through the preprocessor, the layers, the detector and the monitor."""
    edges, channels, vector = model.report_edges, model.channels, model.vector
    verdict, ticks = (0, 0.0, 0.0, 0), rows.size // channels
    width = winners.size // max(1, ticks)  # A phase layer's column is left for its own kernel.
    for tick in range(ticks):
        preprocess(model.preprocessor, rows[tick * channels : (tick + 1) * channels], flags, vector)
        spikes = winners[tick * width :]
        spikes[0] = SILENCE
        for layer in range(edges.size - 2):
            report = model.reports[edges[layer] : edges[layer + 1]]
            adapter = item_pointer(model.adapters, layer)
            spikes[layer] = adapter_step(adapter, vector, spikes[0], flags, report)
            distances[tick * width + layer] = report[DISTANCE]
        last = edges.size - 2
        if not flags & CALIBRATING:  # `fit` trains the detector separately.
            report = model.reports[edges[last] :]
            spikes[last] = detector_step(
                model.detector, vector[vector.size - channels :], flags, report
            )
            distances[tick * width + last] = report[DISTANCE]
        own = outputs[tick * PER_SAMPLE * channels :]
        verdict = monitor_step(model.monitor, vector, model.reports, flags, own)
        if verdicts.size:
            row = verdicts[tick * VERDICTS :]
            row[0], row[1], row[2], row[3] = verdict
        flags &= ~RESET
    return verdict


@kernel(inline=True)
def _is_bounded(values: Array) -> bool:
    infinite = False
    for index in range(values.size):
        infinite |= abs(values[index]) == np.inf
    return not infinite


@kernel(nogil=True)
def _advance(
    model: _Joined,
    winners: Array,
    distances: Array,
    verdicts: Array,
    part: int,
    flags: int,
    spike: int,
    inputs: Array,
    outputs: Array,
) -> Verdict:
    """Step `part`, and fill `outputs` from `inputs`. All arrays are flat.

    WHOLE makes PER_SAMPLE rows of each, fills the first three arrays, and returns the last verdict.
    PREPROCESSOR makes the vector of a row.
    A layer, by its index, makes its report of the vector or of `spike`, and returns its own spike
    first. DETECTOR is such a layer.
    MONITOR makes PER_SAMPLE rows of the vector and reports.
    For values that cannot be used, nothing changes, and the first number returned is REFUSED.
    """
    mode, verdict = flush_denormals(), (REFUSED, 0.0, 0.0, 0)
    if part != WHOLE:
        verdict = _step_part(model, part, flags, spike, inputs, outputs)
    elif _is_bounded(inputs):
        verdict = _step_whole(model, flags, inputs, outputs, winners, distances, verdicts)
    restore_mode(mode)
    return verdict
