"""All the files that a run leaves, written as its ticks come."""

import json
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from hsom_ros.labelling.timeline import Labels, Timeline
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.replay.folder import BAG, MODEL, PICTURE, REPORT, RESULTS, SUMMARY
from hsom_ros.replay.results import ResultsFile
from hsom_ros.replay.summary import RunStatistics, make_summary
from hsom_ros.streams.recording_base import Recording
from hsom_ros.streams.resampler import Block
from hsom_ros.views.report.digest import make_digest
from hsom_ros.views.report.page import write_page
from hsom_ros.views.report.tick_cache import TickCache


class Outputs(ExitStack):
    """Takes ticks with their readings, from a model or from nodes. Use it in a `with`."""

    def __init__(self, folder: Path, model: StreamModel, *, bag: bool, labelled: bool) -> None:
        super().__init__()
        self._folder = folder
        self.stats = RunStatistics(model.ticks)
        self._timeline = Timeline() if labelled else None
        channels, layers = model.channels, len(model.layers)
        self._trace = self.enter_context(closing(TickCache(folder, len(channels), layers)))
        results = ResultsFile(folder / RESULTS, channels, layers, labelled)
        self._files: list[Any] = [self.enter_context(closing(results))]
        if bag:
            from hsom_ros.replay.output_bag import OutputBag

            self._files.append(self.enter_context(closing(OutputBag(folder / BAG, channels))))

    def write(self, block: Block, readings: Reading, labels: Labels | None) -> None:
        for file in self._files:
            file.write(block, readings, labels)
        if self._timeline and labels:
            self._timeline.add(block.times / 1e9, labels.names)
        self._trace.add(block.times / 1e9, block.rows, readings, labels.names if labels else None)
        self.stats.add(block.rows, readings)

    def finish(self, model: StreamModel, recording: Recording, *, picture: bool) -> dict[str, Any]:
        """Write the remaining files, given the model as the run left it. Return the summary."""
        summary = make_summary(self.stats, model, recording, self._trace.time_of)
        if self._timeline:
            summary["labels"] = self._timeline.summary(summary["duration"])
        worst = sorted(summary["alarms"], key=lambda alarm: -alarm["peak"])
        places = {name: place for place, name in enumerate(model.channels)}
        blamed = dict.fromkeys(places[name] for alarm in worst for name in alarm["channels"][:2])
        digest = make_digest(self._trace, model.horizon, model.spans.memory, len(worst), [*blamed])
        summary["moments"] = [
            {**moment, "channels": [model.channels[i] for i in moment["channels"]]}
            for moment in digest.moments
        ]
        model.save(self._folder / MODEL)
        write_page(self._folder / REPORT, summary, digest, self._trace, model)
        if picture:
            from hsom_ros.views.report.picture import write_picture

            write_picture(self._folder / PICTURE, summary, digest)
        (self._folder / SUMMARY).write_text(json.dumps(summary, indent=1) + "\n")
        return summary
