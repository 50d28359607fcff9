"""The last part of a stream model: it turns the input and the layers' reports into answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros.common.arrays import Array, registers
from hsom_ros.common.errors import InputError
from hsom_ros.common.inputs import as_row
from hsom_ros.core.flags import ACCEPT, FROZEN, NEW_RUN, RESET
from hsom_ros.models.stream.config import Spans, StreamConfig
from hsom_ros.models.stream.detector.alarms import (
    Alarm,
    AlarmLog,
    end_alarms,
    log_tick,
    new_alarm_log,
    read_alarms,
)
from hsom_ros.models.stream.detector.judging import CALIBRATING
from hsom_ros.models.stream.detector.report import (
    CAUSE,
    FAULTS,
    NOVELTY,
    PER_CHANNEL,
    STATUS,
    Status,
)
from hsom_ros.models.stream.detector.sequence import (
    FADING_SPANS,
    OrderCheck,
    check_order,
    new_order_check,
)
from hsom_ros.models.stream.detector.statistics import SEQUENCE
from hsom_ros.models.stream.forecast import Forecaster, Neighbours, forecast_step, new_forecaster
from hsom_ros.models.stream.layers import DISTANCE, DISTANCES, NEW_SHAPE, RECRUITED, UNUSED, WINNER
from hsom_ros.models.stream.onset import Onsets, find_onset, new_onsets
from hsom_ros.models.stream.parts import MONITOR, REFUSED, EnginePart, Verdict, refuse_foreign
from hsom_ros.models.stream.preprocessor import RESCALINGS
from hsom_ros.models.stream.states import States, follow_state, new_states

PER_SAMPLE = 3  # Rows that a step fills: the prediction, the expected values and the deviations.
_STATUSES: tuple[Any, ...] = tuple((s is Status.ALARM, s is Status.WARMING_UP, s) for s in Status)


class Reading(NamedTuple):
    """The answers for one sample or, from `run`, arrays of them with one row a sample."""

    winners: Any
    """The node that fired in each layer, -1 for silence."""
    distances: Any
    """The squared distance to the nearest node at each layer's latest match."""
    state: Any
    """The id of the present regime."""
    prediction: Any
    """Every channel `horizon` samples ahead, in its own units."""
    novelty: Any
    """Near 0 is usual. It reaches 1 when an alarm rises."""
    onset: Any
    """How strongly something new begins at this sample. Mostly 0."""
    alarm: Any
    warming_up: Any
    status: Any
    """A `Status`."""
    expected: Any
    """Every channel as the healthy robot would have it now. It does not follow a fault."""
    deviations: Any
    """Each channel's own novelty: 1 at its limit."""


def new_reading(winners: Array, distances: Array, outputs: Array, verdict: Verdict) -> Reading:
    state, novelty, onset, status = verdict
    alarm, early, named = _STATUSES[status]
    ahead, expected, each = outputs[0], outputs[1], outputs[2]
    fields = winners, distances, state, ahead, novelty, onset, alarm, early, named, expected, each
    # Reading's own constructor would take a twentieth of a small model's step.
    return tuple.__new__(Reading, fields)


class MonitorState(NamedTuple):
    forecaster: Forecaster
    order: OrderCheck
    onsets: Onsets
    alarms: AlarmLog
    states: States
    counters: Array
    scratch_moving: Array


class Monitor(EnginePart):
    """Predicts, judges novelty, keeps the alarms and tells the state."""

    def __init__(
        self,
        channels: tuple[str, ...],
        layer_inputs: int,
        horizon: int,
        config: StreamConfig,
        spans: Spans,
        seed: int,
        input_size: int,
        report_sizes: Sequence[int],
    ) -> None:
        self._channels = channels
        self._input_size = input_size
        self._report_sizes = list(report_sizes)
        self._used_size = input_size + sum(report_sizes[: -1 if config.phase else None])
        self._distances = np.cumsum([input_size, *report_sizes[:-1]]) + DISTANCE
        reach = max(spans.memory, 2 * horizon)
        self.state = MonitorState(
            forecaster=new_forecaster(
                len(channels), layer_inputs, horizon, reach, config.shape_nodes, seed
            ),
            order=new_order_check(config.sequence_nodes, spans),
            onsets=new_onsets(len(channels), spans.memory),
            alarms=new_alarm_log(len(channels), config.alarms_kept),
            states=new_states(config.state_nodes),
            counters=registers(ticks=0),
            scratch_moving=np.zeros(len(channels)),
        )

    def skip_order_check(self) -> None:
        """Do not judge the order of shapes until the present ones have left the layer's memory."""
        order = self.state.order
        order.counters["fading"] = FADING_SPANS * order.span

    def step(self, vector: Any, spikes: Any, reports: Sequence[Any], flags: int = 0) -> Reading:
        """Take the input vector and each layer's spike and report, all of one tick."""
        sizes = [len(report) for report in reports]
        if sizes != self._report_sizes or len(spikes) != len(sizes):
            raise InputError(
                f"Expected a spike and a report from each layer, of sizes {self._report_sizes}, "
                f"not {len(spikes)} spikes and sizes {sizes}."
            )
        inputs = np.concatenate([as_row(vector, self._input_size), *reports], dtype=np.float64)
        if flags & (NEW_RUN | ACCEPT):
            self.end_alarm(accepted=not flags & NEW_RUN)
        outputs, flags = np.empty((PER_SAMPLE, len(self._channels))), flags & (RESET | FROZEN)
        verdict = self.engine.step_part(
            MONITOR, flags, 0, inputs[: self._used_size], outputs.ravel()
        )
        if verdict[0] == REFUSED:
            refuse_foreign("The input or a layer's report")
        return new_reading(np.array(spikes, np.int64), inputs[self._distances], outputs, verdict)

    @property
    def ticks(self) -> int:
        return int(self.state.counters[0]["ticks"])

    @property
    def alarms(self) -> list[Alarm]:
        return read_alarms(self.state.alarms, self._channels, len(self.state.alarms.events))

    @property
    def faults(self) -> int:
        """How many alarms stand."""
        return int(self.state.alarms.counters[0]["standing"])

    @property
    def standing_alarms(self) -> list[Alarm]:
        return read_alarms(self.state.alarms, self._channels, self.faults)

    def end_alarm(self, accepted: bool) -> None:
        """End the standing alarm. A wrong order that is `accepted` counts as a healthy peak."""
        order = self.state.order
        if accepted and order.hold["left"] > 0:
            order.statistic["newer"] = np.maximum(
                order.statistic["newer"], order.counters["highest"]
            )
        end_alarms(self.state.alarms, self.ticks)
        order.hold["left"], order.counters["novelty"] = -order.hold["long"], 0
        self.state.onsets.channels["refractory"] = 0


@kernel(inline=True)
def _neighbours(report: Array) -> Neighbours:
    """Find layer 1's two nearest nodes, and weigh them by inverse distance."""
    nearest, distances = int(report[WINNER]), report[DISTANCES:]
    second, further = -1, UNUSED
    for node in range(distances.size):
        if distances[node] < further and node != nearest:
            second, further = node, distances[node]
    share = 1.0
    if second >= 0:
        share = (further**2 + 1e-20) / (further**2 + distances[nearest] ** 2 + 2e-20)
    return Neighbours(nearest, second, share, report[RECRUITED] > 0)


@kernel(callee_only=True)
def monitor_step(
    monitor: MonitorState, vector: Array, reports: Array, flags: int, outputs: Array
) -> Verdict:
    """Take the input vector and the layers' reports, laid end to end, and fill `outputs`."""
    forecaster, order, count = monitor.forecaster, monitor.order, monitor.forecaster.channels.size
    row, learning, seam = vector[vector.size - count :], not flags & FROZEN, flags & RESET != 0
    shapes = reports[: DISTANCES + forecaster.local.updates.size]
    detection = reports[reports.size - PER_CHANNEL - 3 * count :]

    slot = forecast_step(forecaster, row, _neighbours(shapes), learning, seam)
    for channel in range(count):
        outputs[channel] = forecaster.predictions[slot, channel]
    for entry in range(2 * count):
        outputs[count + entry] = detection[PER_CHANNEL + entry]

    status, novelty, cause = int(detection[STATUS]), detection[NOVELTY], int(detection[CAUSE])
    evidence = detection[PER_CHANNEL + 2 * count :]
    if order.trusted_from.size:
        new_shape = shapes[DISTANCE] > NEW_SHAPE * forecaster.window.scratch_context.size
        for gap in forecaster.window.gaps:  # Samples that are held through a gap bend the shapes.
            new_shape |= gap == 2
        suspect, rescalings = status > Status.NORMAL.value, vector[RESCALINGS]
        report, calibrating = reports[shapes.size :], flags & CALIBRATING != 0
        wrong = check_order(order, report, rescalings, new_shape, suspect, learning, calibrating)
        if wrong and status != Status.ALARM.value:
            status, cause, evidence = Status.ALARM.value, SEQUENCE, monitor.scratch_moving
            novelty = max(novelty, order.counters[0]["novelty"])
            for channel in range(count):
                evidence[channel] = 1e-3 * (forecaster.window.scales[channel]["moves"] > 0)
    faults, peak = max(1.0, detection[FAULTS]) * (status == Status.ALARM.value), novelty
    if faults > 1:  # A further fault's peak is that of its own channels.
        peak = 0.0
        for channel in range(count):
            peak = max(peak, outputs[2 * count + channel] * (evidence[channel] > 0))
    blamed = log_tick(monitor.alarms, monitor.counters[0]["ticks"], faults, peak, cause, evidence)
    onset = find_onset(monitor.onsets, row, forecaster.window, blamed, learning, seam)

    if monitor.states.nodes.size:
        end = reports.size - detection.size
        follow_state(
            monitor.states, reports[end - DISTANCES - monitor.states.nodes.size :], learning
        )
    monitor.counters[0]["ticks"] += 1
    return monitor.states.counters[0]["state"], novelty, onset, status
