"""The one kernel that Python calls, to step the whole of a stream model or any part of it.

With one way in, a model is compiled once for `step`, `run` and every node.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.denormals import flush_denormals, restore_mode
from hsom_ros._jit.state_pointer import StatePointerOwner, bound, item_pointer
from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import RESET, SILENCE
from hsom_ros.models.stream.detector.judging import CALIBRATING, detector_step
from hsom_ros.models.stream.detector.report import is_sound_verdict
from hsom_ros.models.stream.detector.state import DetectorState
from hsom_ros.models.stream.front import FrontState, front_step, is_sound_vector
from hsom_ros.models.stream.layers import DISTANCE, FeedState, feed_step, is_sound_report
from hsom_ros.models.stream.monitor import PER_SAMPLE, MonitorState, monitor_step
from hsom_ros.models.stream.parts import DETECTOR, FRONT, MONITOR, REFUSED, WHOLE, Verdict

VERDICTS = 4
_LAYERS = 3
_NO_NUMBERS, _NO_WINNERS = np.zeros(0), np.zeros(0, np.int64)


class _Joined(NamedTuple):
    front: FrontState
    feeds: tuple[FeedState, ...]  # Always _LAYERS of them, so that all models share one kernel.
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
        front: FrontState,
        feeds: Sequence[FeedState],
        detector: DetectorState,
        monitor: MonitorState,
        vector_size: int,
        report_sizes: Sequence[int],
    ) -> None:
        self.state = _Joined(
            front=front,
            feeds=tuple([*feeds] * _LAYERS)[:_LAYERS],
            detector=detector,
            monitor=monitor,
            vector=np.zeros(vector_size),
            reports=np.zeros(sum(report_sizes)),
            report_edges=np.cumsum([0, *report_sizes]),
            channels=len(front.window.scales),
        )

    @cached_property
    def advance(self) -> Callable[..., Verdict]:
        arrays = _NO_NUMBERS, _NO_NUMBERS, _NO_WINNERS, _NO_NUMBERS, _NO_NUMBERS
        return bound(_advance, self.state_pointer, 0, 0, 0, *arrays)

    def step_part(self, part: int, flags: int, spike: int, given: Array, made: Array) -> Verdict:
        return self.advance(part, flags, spike, given, made, _NO_WINNERS, _NO_NUMBERS, _NO_NUMBERS)


@kernel(inline=True)
def _step_part(
    model: _Joined, part: int, flags: int, spike: int, given: Array, made: Array
) -> Verdict:
    """What one part is given has come over a network, so it is checked before it is used."""
    answer, size, edges = REFUSED, model.vector.size, model.report_edges
    if part == FRONT:
        if _is_bounded(given):
            front_step(model.front, given, flags, made)
            answer = 0
    elif part == MONITOR:
        vector, reports = given[:size], given[size:]
        sound = is_sound_vector(vector, model.channels)
        for layer in range(edges.size - 2):
            sound &= is_sound_report(reports[edges[layer] : edges[layer + 1]])
        if sound and is_sound_verdict(reports[edges[edges.size - 2] :]):
            return monitor_step(model.monitor, vector, reports, flags, made)
    elif part == DETECTOR:
        if is_sound_vector(given, model.channels):
            answer = detector_step(model.detector, given[size - model.channels :], flags, made)
    elif given.size == 0 or is_sound_vector(given, model.channels):
        answer = feed_step(item_pointer(model.feeds, part), given, spike, flags, made)
    return answer, 0.0, 0.0, 0


@kernel(inline=True)
def _step_whole(
    model: _Joined,
    flags: int,
    rows: Array,
    made: Array,
    winners: Array,
    distances: Array,
    verdicts: Array,
) -> Verdict:
    edges, channels, vector = model.report_edges, model.channels, model.vector
    verdict, ticks = (0, 0.0, 0.0, 0), rows.size // channels
    width = winners.size // max(1, ticks)  # A phase layer's column is left for its own kernel.
    for tick in range(ticks):
        front_step(model.front, rows[tick * channels : (tick + 1) * channels], flags, vector)
        spikes = winners[tick * width :]
        spikes[0] = SILENCE
        for layer in range(edges.size - 2):
            report = model.reports[edges[layer] : edges[layer + 1]]
            feed = item_pointer(model.feeds, layer)
            spikes[layer] = feed_step(feed, vector, spikes[0], flags, report)
            distances[tick * width + layer] = report[DISTANCE]
        last = edges.size - 2
        if not flags & CALIBRATING:  # `fit` teaches the detector apart.
            report = model.reports[edges[last] :]
            spikes[last] = detector_step(
                model.detector, vector[vector.size - channels :], flags, report
            )
            distances[tick * width + last] = report[DISTANCE]
        own = made[tick * PER_SAMPLE * channels :]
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
    part: int,
    flags: int,
    spike: int,
    given: Array,
    made: Array,
    winners: Array,
    distances: Array,
    verdicts: Array,
) -> Verdict:
    """Step `part`, and fill `made` from `given`. All arrays are flat.

    WHOLE makes PER_SAMPLE rows of each, fills the last three arrays, and returns the last verdict.
    FRONT makes the vector of a row. A layer, by its index, makes its report of the vector or of
    `spike`, and returns its own spike first. DETECTOR is such a layer.
    MONITOR makes PER_SAMPLE rows of the vector and reports.
    For values that cannot be used, nothing changes, and the first number returned is REFUSED.
    """
    mode, verdict = flush_denormals(), (REFUSED, 0.0, 0.0, 0)
    if part != WHOLE:
        verdict = _step_part(model, part, flags, spike, given, made)
    elif _is_bounded(given):
        verdict = _step_whole(model, flags, given, made, winners, distances, verdicts)
    restore_mode(mode)
    return verdict
