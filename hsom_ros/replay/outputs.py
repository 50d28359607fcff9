"""All the files that a run leaves, written as its ticks come."""

import json
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from hsom_ros import __version__
from hsom_ros.labelling.timeline import Labels, Timeline
from hsom_ros.models.stream.alarms import Alarm
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.replay.folder import BAG, MODEL, PICTURE, REPORT, RESULTS, SUMMARY
from hsom_ros.replay.models import note_ending
from hsom_ros.replay.results import ResultsFile
from hsom_ros.report.digest import make_digest
from hsom_ros.report.page import write_page
from hsom_ros.report.trace import Trace
from hsom_ros.streams.recording import Recording
from hsom_ros.streams.resampler import Block


class Outputs(ExitStack):
    """Takes ticks with their readings, from a model or from nodes. Use it in a `with`."""

    def __init__(
        self, folder: Path, model: StreamModel, *, bag: bool = False, labelled: bool = False
    ) -> None:
        super().__init__()
        self._folder = folder
        self._first_tick = model.ticks
        self._alarms: dict[int, Alarm] = {}
        self._states = np.zeros(0, np.int64)
        self._warm_up_ticks = 0
        self._trace = Trace(folder, len(model.channels), len(model.layers))
        self.callback(self._trace.close)
        self._timeline = Timeline() if labelled else None
        self._results = ResultsFile(folder / RESULTS, model.channels, len(model.layers), labelled)
        self.callback(self._results.close)
        self._bag = None
        if bag:
            from hsom_ros.replay.output_bag import OutputBag

            self._bag = OutputBag(folder / BAG, model.channels)
            self.callback(self._bag.close)

    def write(self, block: Block, readings: Reading, labels: Labels | None = None) -> None:
        self._results.write(block, readings, labels)
        if self._bag:
            self._bag.write(block, readings)
        if self._timeline and labels:
            self._timeline.add(block.times / 1e9, labels.names)
        self._trace.add(block.times / 1e9, block.rows, readings)
        self._last_block = block
        self._warm_up_ticks += int(readings.warming_up.sum())
        counts = np.bincount(readings.state[readings.state >= 0], minlength=len(self._states))
        counts[: len(self._states)] += self._states
        self._states = counts

    def keep_alarms(self, model: StreamModel) -> None:
        """Copy the model's alarms. Call it now and then, as a model keeps only the latest."""
        for alarm in model.alarms:
            if alarm.end is None or alarm.end > self._first_tick:
                self._alarms[alarm.start] = alarm

    def finish(
        self, model: StreamModel, recording: Recording, *, picture: bool = True
    ) -> dict[str, Any]:
        """Write the remaining files, given the model as the run left it. Return the summary."""
        self.keep_alarms(model)
        summary = self._summary(model, recording)
        digest = make_digest(self._trace, model.horizon, model.spans.memory)
        summary["moments"] = [
            {**moment, "channels": [model.channels[i] for i in moment["channels"]]}
            for moment in digest.moments
        ]
        note_ending(model, self._last_block)
        model.save(self._folder / MODEL)
        phase = b""
        if model.phase:
            from hsom_ros.report.phase_path import phase_picture

            phase = phase_picture(self._trace, summary, model.phase)
        write_page(self._folder / REPORT, summary, digest, phase)
        if picture:
            from hsom_ros.report.picture import write_picture

            write_picture(self._folder / PICTURE, summary, digest)
        (self._folder / SUMMARY).write_text(json.dumps(summary, indent=1) + "\n")
        return summary

    def _summary(self, model: StreamModel, recording: Recording) -> dict[str, Any]:
        ticks, time_of = self._trace.ticks, self._trace.time_of
        unit = "s" if model.rate or recording.timed else "rows"
        warming = self._warm_up_ticks == ticks
        if warming:
            needed = (
                f"{model.spans.warm_up / (model.rate or 1):.6g} {'s' if model.rate else 'ticks'}"
            )
            advice = "Use a longer one, shorten --warm-up, or give --model an earlier run's."
            recording.notices.say(
                f"The recording ended during warm-up ({needed}), so no alarm could be raised. "
                + (advice if model.learning else "A frozen model stays in it.")
            )
        alarms = [
            {
                "start": time_of(alarm.start - self._first_tick),
                "end": time_of(ticks if alarm.end is None else alarm.end - self._first_tick),
                "peak": alarm.peak,
                "channels": list(alarm.channels),
                "cause": alarm.cause,
                "standing": alarm.end is None,
            }
            for alarm in self._alarms.values()
        ]
        states = [
            {"id": state, "name": model.state_names.get(state), "share": count / ticks}
            for state, count in enumerate(self._states.tolist())
            if count
        ]
        return {
            "input": recording.path.resolve().name,
            "format": recording.format,
            "version": __version__,
            "start": recording.start / 1e9,
            "duration": time_of(ticks),
            "time_unit": unit,
            "ticks": ticks,
            "rate": model.rate,
            "horizon": model.horizon,
            "seed": model.seed,
            "frozen": not model.learning,
            "topics": recording.topics(),
            "left_out": recording.left_out,
            "channels": list(model.channels),
            "units": list(model.units),
            "layers": list(model.roles),
            "warm_up_end": time_of(self._warm_up_ticks),
            "ended_in_warm_up": warming,
            "seams": recording.seams,
            "alarms": alarms,
            "states": states,
            **({"labels": self._timeline.summary(time_of(ticks))} if self._timeline else {}),
            "notices": list(recording.notices.said),
        }
