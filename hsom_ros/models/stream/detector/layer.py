"""The detector as one of a stream model's layers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hsom_ros._jit.compiling import kernel
from hsom_ros._jit.state_pointer import StatePointerOwner
from hsom_ros.common.arrays import Array
from hsom_ros.common.inputs import as_row
from hsom_ros.core.flags import ACCEPT, FROZEN, NEW_RUN, RESET
from hsom_ros.models.stream.config import Spans
from hsom_ros.models.stream.detector.constants import DAY, LONG, RELEARN, SHARE_OF_BLAME
from hsom_ros.models.stream.detector.learning import convert_channel
from hsom_ros.models.stream.detector.local_models import solve_unsolved
from hsom_ros.models.stream.detector.report import PER_CHANNEL
from hsom_ros.models.stream.detector.state import DetectorState, new_detector
from hsom_ros.models.stream.detector.statistics import DAYS
from hsom_ros.models.stream.parts import DETECTOR, REFUSED, EnginePart, refuse_foreign
from hsom_ros.storage.model_file import named_arrays, prefixed


class Detector(StatePointerOwner, EnginePart):
    """Reads the raw row with which the preprocessor's vector ends."""

    source = -1

    def __init__(
        self,
        channels: Sequence[str],
        commands: Sequence[str],
        group_size: int,
        nodes: int,
        spans: Spans,
        rate: float | None,
        input_size: int,
    ) -> None:
        self.layer, self.state = new_detector(channels, commands, group_size, nodes, spans, rate)
        self.report_size = PER_CHANNEL + 3 * len(channels)
        self._input_size, self._short_warm_up = input_size, spans.short_warm_up

    def step(self, vector: Any, spike: int, flags: int) -> tuple[int, Array]:
        report, vector = np.empty(self.report_size), as_row(vector, self._input_size)
        if flags & NEW_RUN:
            self.begin_again()
        if flags & ACCEPT:
            self.accept()
        fired = self.engine.step_part(DETECTOR, flags & (RESET | FROZEN), 0, vector, report)[0]
        if fired == REFUSED:
            refuse_foreign("The layer's input")
        return fired, report

    @property
    def warming_up(self) -> bool:
        return not (self.state.channels["age"] >= self.state.channels["warm_up"]).any()

    @property
    def unready(self) -> Array:
        """Whether each channel is a sensor that has begun its warm-up, and not ended it."""
        channels = self.state.channels
        begun = (channels["age"] > 0) & (channels["command"] == 0)
        return begun & (channels["age"] < channels["warm_up"])

    def begin_again(self) -> None:
        """Start another day. A standing alarm's channels keep lower limits during the hold-off."""
        state, counters = self.state, self.state.counters
        if counters["alarm"]:
            raised = self.blamed()[:, None]
            state.statistics["suspect"][:, DAYS:] = raised * state.statistics["value"][:, DAYS:]
            counters["hold_off"] = DAY
        elif counters["frames_today"] and not counters["hold_off"]:
            counters["days"] += 1
            statistics = state.statistics
            statistics["newer"] = np.maximum(statistics["newer"], statistics["peak"])
        self.clear_alarm()
        state.today[:] = 0
        counters[["ticks", "frames_today", "still"]] = 0
        state.filters[["since_seam", "gap", "repeats", "peak"]] = 0
        state.filters[["clipped", "outlier", "activity"]] = 0
        state.dwell[:] = state.channels["unjudged"] = 0

    def accept(self) -> None:
        """Forget the channels that the alarm blames, and learn them again. Others stay watched."""
        state, channels, counters = self.state, self.state.channels, self.state.counters
        if not counters["alarm"]:
            return
        accepted, counters["hold_off"] = self.blamed(), 0
        self.clear_alarm()
        self.forget(np.flatnonzero(accepted))
        state.filters[accepted] = 0
        channels["warm_up"][accepted] = self._short_warm_up
        channels["age"][accepted] = channels["motion"][accepted] = 0
        channels["relearning"][accepted], channels["unjudged"][accepted] = RELEARN, 0

    def forget(self, channels: Array) -> None:
        """Take these channels out of the map, the local models and the limits."""
        _forget_channels(self.state_pointer, channels)

    def hold_alarm(self) -> None:
        """Let an alarm stand for as long as the averages need to find its fault again."""
        self.state.counters[["alarm", "faults"]], self.state.hold["left"] = 1, LONG

    def blamed(self) -> Array:
        """Return a mask of the channels that the standing alarms name."""
        blame = self.state.channels["blame"]
        return (blame > SHARE_OF_BLAME * blame.max()) | (self.state.channels["named"] > 0)

    def clear_alarm(self) -> None:
        """End the alarm, and drop the evidence for it."""
        state = self.state
        state.statistics[["value", "peak"]] = state.today[["roughness", "mean_square"]] = 0
        state.hold["left"] = -state.hold["long"]
        state.channels[["novelty", "fast_novelty", "pending", "error", "far_share", "cause"]] = 0
        state.channels[["recent", "blamed", "blame", "named", "explained"]] = 0
        state.counters[["alarm", "waiting", "suppressed", "unfamiliar"]] = 0
        state.counters[["unjudged", "limits_left"]] = 0

    def arrays(self) -> dict[str, Array]:
        own = named_arrays(self.state._replace(context=self.state.context._replace(layer=None)))
        return self.layer.arrays() | prefixed("detector", own)


@kernel
def _forget_channels(detector: DetectorState, indices: Array) -> None:
    for index in indices:
        convert_channel(detector, index, 0.0, 0.0)
    solve_unsolved(detector.models)  # The other channels must be judged without them at once.
