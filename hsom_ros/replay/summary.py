"""summary.json: a run as plain data."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hsom_ros import __version__
from hsom_ros.common.arrays import Array
from hsom_ros.models.stream.detector.alarms import Alarm
from hsom_ros.models.stream.detector.constants import SHARE_OF_BLAME, SHORT
from hsom_ros.models.stream.detector.report import Status
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.streams.recording_base import Recording


class StatusSpan(NamedTuple):
    """`start` is its first tick and `end` the first after it, counted from the run's first."""

    start: int
    end: int
    peak: float
    errors: Array  # For each channel, the sum of squared differences from what was expected.


class StatusSpans:
    """Finds the unfamiliar and the blind spans of a run, which may reach over many blocks."""

    def __init__(self) -> None:
        self.found: dict[Status, list[StatusSpan]] = {Status.UNFAMILIAR: [], Status.BLIND: []}
        self._ticks = self._judged = 0
        self._errors: Array | float = 0.0

    def add(self, rows: Array, readings: Reading) -> None:
        errors = np.fmax(np.square(rows - readings.expected), 0)  # A missing value has none.
        for status, spans in self.found.items():
            edges = np.flatnonzero(np.diff(readings.status == status, prepend=0, append=0))
            for first, last in edges.reshape(-1, 2).tolist():
                start, peak = self._ticks + first, float(readings.novelty[first:last].max())
                own = errors[first:last].sum(axis=0)
                if spans and spans[-1].end == start:
                    earlier = spans.pop()
                    start, peak, own = earlier.start, max(peak, earlier.peak), own + earlier.errors
                spans.append(StatusSpan(start, self._ticks + last, peak, own))
        judged = ~(readings.warming_up | readings.alarm)
        self._errors += errors[judged].sum(axis=0)
        self._judged += int(judged.sum())
        self._ticks += len(rows)

    def channels_of(self, span: StatusSpan) -> list[int]:
        """Return the channels whose squared error in `span` is most above the run's, worst first.

        Deviations cannot tell, since the detector discounts the very channels that are new to it.
        """
        usual = self._errors * (span.end - span.start) / self._judged
        ratios = span.errors / np.maximum(usual, np.finfo(float).tiny)
        order = np.argsort(-ratios, kind="stable")
        excess = ratios[order] - 1
        return order[: max(1, np.count_nonzero(excess > SHARE_OF_BLAME * excess[0]))].tolist()


class RunStatistics:
    """Counts over the readings of a run that began at the model's `first_tick`."""

    def __init__(self, first_tick: int = 0) -> None:
        self.first_tick = first_tick
        self.ticks = self.warm_up_ticks = self.alarm_ticks = 0
        self.peak = self._severity = 0.0
        self.states = np.zeros(0, np.int64)
        self.alarms: dict[int, Alarm] = {}
        self._unread_alarms = 0
        self.spans = StatusSpans()

    def add(self, rows: np.ndarray, readings: Reading) -> None:
        self.spans.add(rows, readings)
        self.ticks += len(readings.state)
        self.warm_up_ticks += int(readings.warming_up.sum())
        self.alarm_ticks += int(readings.alarm.sum())
        self.peak = max(self.peak, float(readings.novelty.max()))
        self._severity += float(np.log2(1 + readings.novelty[readings.alarm]).sum())
        counts = np.bincount(readings.state[readings.state >= 0], minlength=len(self.states))
        counts[: len(self.states)] += self.states
        self.states = counts

    def keep_alarms(self, model: StreamModel, readings: Reading | None = None) -> None:
        """Copy the model's alarms, as it keeps only the latest.

        Given a block's `readings`, it copies only once the model's list may be a quarter full.
        """
        if readings is not None:
            self._unread_alarms += int(np.diff(readings.alarm, prepend=False).sum())
            self._unread_alarms += int(readings.alarm.sum()) // SHORT  # Faults within an alarm.
            if self._unread_alarms <= model.config.alarms_kept // 4:
                return
        self._unread_alarms = 0
        for alarm in model.alarms:
            if alarm.end is None or alarm.end > self.first_tick:
                self.alarms[alarm.start] = alarm

    @property
    def alarm_share(self) -> float:
        """The share of the ticks after the warm-up on which an alarm stood."""
        return self.alarm_ticks / max(1, self.ticks - self.warm_up_ticks)

    @property
    def unjudged_share(self) -> float:
        """The share of those ticks that were blind or unfamiliar."""
        spans = (span for found in self.spans.found.values() for span in found)
        unjudged = sum(span.end - span.start for span in spans)
        return unjudged / max(1, self.ticks - self.warm_up_ticks)

    @property
    def severity(self) -> float:
        """The share in alarm, each tick weighed by log2(1 + novelty), which is 1 at the limit."""
        return self._severity / max(1, self.ticks - self.warm_up_ticks)


def make_summary(
    stats: RunStatistics, model: StreamModel, recording: Recording, time_of: Callable[[int], float]
) -> dict[str, Any]:
    """`model` is as the run left it. `time_of` counts ticks from the run's first."""
    stats.keep_alarms(model)
    ticks, first = stats.ticks, stats.first_tick
    if warming := stats.warm_up_ticks == ticks:
        needed = f"{model.spans.warm_up / (model.rate or 1):.6g} {'s' if model.rate else 'ticks'}"
        advice = "Use a longer one, shorten --warm-up, or give a --model from hsom learn."
        recording.notices.warn(
            f"The recording ended during warm-up ({needed}), so no alarm could be raised. "
            + (advice if model.learning else "A frozen model stays in it.")
        )
    alarms = [
        {
            "start": time_of(alarm.start - first),
            "end": time_of(ticks if alarm.end is None else alarm.end - first),
            "peak": alarm.peak,
            "channels": list(alarm.channels),
            "cause": alarm.cause,
            "standing": alarm.end is None,
        }
        for alarm in stats.alarms.values()
    ]
    unfamiliar = [
        {
            "start": time_of(span.start),
            "end": time_of(span.end),
            "peak": span.peak,
            "channels": [model.channels[index] for index in stats.spans.channels_of(span)],
            "standing": span.end == ticks,
        }
        for span in stats.spans.found[Status.UNFAMILIAR]
    ]
    blind = [
        {"start": time_of(span.start), "end": time_of(span.end), "standing": span.end == ticks}
        for span in stats.spans.found[Status.BLIND]
    ]
    states = [
        {"id": state, "name": model.state_names.get(state), "share": count / ticks}
        for state, count in enumerate(stats.states.tolist())
        if count
    ]
    return {
        "input": recording.path.resolve().name,
        "format": recording.format,
        "version": __version__,
        "start": recording.start / 1e9,
        "resumed_at": time_of(0),
        "duration": time_of(ticks),
        "time_unit": "s" if model.rate or recording.timed else "rows",
        "ticks": ticks,
        "rate": model.rate,
        "horizon": model.horizon,
        "seed": model.seed,
        "frozen": not model.learning,
        "topics": recording.topics(),
        "left_out": recording.left_out,
        "channels": list(model.channels),
        "units": list(model.units),
        "commands": list(model.commands),
        "layers": list(model.roles),
        "warm_up_end": time_of(stats.warm_up_ticks) if stats.warm_up_ticks else 0.0,
        "ended_in_warm_up": warming,
        "seams": recording.seams,
        "peak_novelty": stats.peak,
        "alarm_share": stats.alarm_share,
        "unjudged_share": stats.unjudged_share,
        "severity": stats.severity,
        "alarms": alarms,
        "unfamiliar": unfamiliar,
        "blind": blind,
        "states": states,
        "notices": list(recording.notices.history),
    }
