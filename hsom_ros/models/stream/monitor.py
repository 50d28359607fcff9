"""The last part of a stream model: it turns the input and the layers' reports into answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.core.arrays import Array, registers
from hsom_ros.core.compiling import kernel
from hsom_ros.core.errors import InputError
from hsom_ros.core.flags import FROZEN, RESET
from hsom_ros.core.inputs import as_row
from hsom_ros.models.stream.alarms import (
    Alarm,
    AlarmLog,
    end_alarm,
    is_excused,
    log_tick,
    new_alarm_log,
    read_alarms,
)
from hsom_ros.models.stream.baseline import (
    Baseline,
    accept,
    clear_causes,
    forget_wild_past,
    learn_healthy,
    lesson_due,
    new_baseline,
    watch_channels,
)
from hsom_ros.models.stream.config import Spans, StreamConfig
from hsom_ros.models.stream.forecast import Forecaster, Neighbours, forecast_step, new_forecaster
from hsom_ros.models.stream.front import RESCALINGS
from hsom_ros.models.stream.layers import DISTANCE, DISTANCES, RECRUITED, UNUSED, WINNER
from hsom_ros.models.stream.limits import drop_peaks, end_alarm_peaks
from hsom_ros.models.stream.onset import Onsets, find_onset, forget_wild_courses, new_onsets
from hsom_ros.models.stream.parts import MONITOR, REFUSED, Stepped, Verdict, refuse_foreign
from hsom_ros.models.stream.sequence import (
    Familiarity,
    follow_channel_fault,
    new_familiarity,
    watch_sequence,
)
from hsom_ros.models.stream.states import States, follow_state, new_states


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
    """0 is usual. 1 is the level that a healthy signal reaches as often as the budget allows."""
    onset: Any
    """How strongly something new begins at this sample. Mostly 0."""
    alarm: Any
    warming_up: Any


class MonitorState(NamedTuple):
    forecaster: Forecaster
    baseline: Baseline
    familiarity: Familiarity
    onsets: Onsets
    alarms: AlarmLog
    states: States
    counters: Array


class Monitor(Stepped):
    """Predicts, judges novelty, keeps the alarms and tells the state."""

    def __init__(
        self,
        channels: tuple[str, ...],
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
        self._judged = input_size + sum(report_sizes[: -1 if config.phase else None])
        self._distances = np.cumsum([input_size, *report_sizes[:-1]]) + DISTANCE
        reach = max(spans.memory, 2 * horizon)
        self.state = MonitorState(
            forecaster=new_forecaster(len(channels), horizon, reach, config.shape_nodes, seed),
            baseline=new_baseline(len(channels), spans, seed),
            familiarity=new_familiarity(config.sequence_nodes, spans),
            onsets=new_onsets(len(channels), spans.memory),
            alarms=new_alarm_log(len(channels), config.alarms_kept, spans),
            states=new_states(config.state_nodes),
            counters=registers(ticks=0),
        )

    def step(self, vector: Any, spikes: Any, reports: Sequence[Any], flags: int = 0) -> Reading:
        """Take the front's vector and each layer's spike and report, all of one tick."""
        sizes = [len(report) for report in reports]
        if sizes != self._report_sizes or len(spikes) != len(sizes):
            raise InputError(
                f"Expected a spike and a report from each layer, of sizes {self._report_sizes}, "
                f"not {len(spikes)} spikes and sizes {sizes}."
            )
        given = np.concatenate([as_row(vector, self._input_size), *reports], dtype=np.float64)
        prediction = np.empty(len(self._channels))
        verdict = self.engine.step_part(MONITOR, flags, 0, given[: self._judged], prediction)
        if verdict[0] == REFUSED:
            refuse_foreign("The input or a layer's report")
        spikes = np.array(spikes, np.int64)
        return Reading(spikes, given[self._distances], verdict[0], prediction, *verdict[1:])

    @property
    def ticks(self) -> int:
        return int(self.state.counters[0]["ticks"])

    @property
    def alarms(self) -> list[Alarm]:
        return read_alarms(self.state.alarms, self._channels)

    def accept(self) -> None:
        """End the standing alarm, and warm up again so that the present becomes normal."""
        end_alarm(self.state.alarms, self.ticks)
        accept(self.state.baseline)
        self.state.familiarity.counters[["age", "novelty", "raised"]] = 0

    def begin_again(self) -> None:
        """End the standing alarm and forget its causes, so that what follows is judged afresh."""
        if self.state.alarms.counters[0]["holding"]:
            drop_peaks(self.state.baseline.limits)
        end_alarm(self.state.alarms, self.ticks)
        clear_causes(self.state.baseline)
        self.state.familiarity.counters[["novelty", "raised"]] = 0
        self.state.onsets.channels["quiet_until"] = 0


@kernel(inline=True)
def _neighbours(report: Array) -> Neighbours:
    nearest, distances = int(report[WINNER]), report[DISTANCES:]
    second, further = -1, UNUSED
    for node in range(distances.size):
        if distances[node] < further and node != nearest:
            second, further = node, distances[node]
    share = 1.0
    if second >= 0:
        share = (further**2 + 1e-20) / (further**2 + distances[nearest] ** 2 + 2e-20)
    return Neighbours(nearest, second, share, report[RECRUITED] > 0)


@kernel(no_cpython_wrapper=True)
def monitor_step(
    monitor: MonitorState, vector: Array, reports: Array, flags: int, prediction: Array
) -> Verdict:
    """Take the front's vector and the layers' reports, laid end to end, and fill `prediction`."""
    forecaster, baseline, familiarity = monitor.forecaster, monitor.baseline, monitor.familiarity
    row = vector[vector.size - forecaster.channels.size :]
    learning, seam = not flags & FROZEN, flags & RESET != 0
    shapes = reports[: DISTANCES + forecaster.local.lessons.size]

    slot = forecast_step(forecaster, row, _neighbours(shapes), learning, learning, seam)
    for channel in range(row.size):
        prediction[channel] = forecaster.predictions[slot, channel]
        if forecaster.window.scratch_restarted[channel]:
            unit = forecaster.window.scales[channel]["unit"]
            forget_wild_past(baseline, channel, row[channel], unit)
            forget_wild_courses(monitor.onsets, channel, unit)

    warming_up = baseline.counters[0]["age"] < baseline.warm_up
    was_alarm = monitor.alarms.counters[0]["holding"] > 0
    adapting = learning or baseline.counters[0]["accepting"] > 0
    healthy = adapting and not was_alarm
    lesson, no_nodes = healthy and lesson_due(baseline), Neighbours(-1, -1, 1.0, False)
    forecast_step(baseline.forecaster, row, no_nodes, lesson, warming_up, seam)
    novelty = watch_channels(baseline, row, adapting, healthy)
    onset = find_onset(monitor.onsets, row, baseline.channels, forecaster.window, learning, seam)
    caused, sequence = baseline.counters[0]["raised"] > 0, 0.0
    if familiarity.trusted_from.size:
        follow_channel_fault(familiarity, caused, learning)
        gauge = baseline.limits.gauges[baseline.limits.gauges.size - 1]
        report, was_raised = reports[shapes.size :], familiarity.counters[0]["raised"]
        sequence = watch_sequence(familiarity, gauge, report, vector[RESCALINGS], healthy)
        caused |= familiarity.counters[0]["raised"] > 0
        if sequence >= 1 and not was_raised and not was_alarm:
            onset = max(onset, 1.0)
    novelty = max(novelty, sequence)
    tick = monitor.counters[0]["ticks"]
    alarm = log_tick(monitor.alarms, baseline, tick, novelty, sequence, caused)
    if was_alarm and not alarm:
        end_alarm_peaks(baseline.limits, adapting and is_excused(monitor.alarms, tick))
    if healthy and not alarm:
        learn_healthy(baseline, row, seam)

    if monitor.states.nodes.size:
        report = reports[reports.size - DISTANCES - monitor.states.nodes.size :]
        follow_state(monitor.states, report, learning)
    monitor.counters[0]["ticks"] += 1
    return monitor.states.counters[0]["state"], novelty, onset, alarm, warming_up
