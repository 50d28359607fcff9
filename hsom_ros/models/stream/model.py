"""`StreamModel`: what comes next, is this normal, and what is the robot doing."""

import logging
import math
import numbers
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.columns import Columns
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import as_row, as_rows, refuse_infinity, whole_number
from hsom_ros.common.locking import in_turn
from hsom_ros.core.config import MAX_SEED
from hsom_ros.core.flags import FROZEN, RESET
from hsom_ros.core.scaler import LARGEST
from hsom_ros.models.phase.adapter import PhaseAdapter
from hsom_ros.models.stream.config import (
    MAX_HORIZON,
    MAX_INPUTS,
    MAX_PENDING,
    StreamConfig,
    spans_of,
)
from hsom_ros.models.stream.detector.alarms import Alarm
from hsom_ros.models.stream.detector.fitting import Training, drop_glitches, fit_detector
from hsom_ros.models.stream.detector.judging import CALIBRATING
from hsom_ros.models.stream.detector.layer import Detector
from hsom_ros.models.stream.detector.local_models import LARGEST_GROUP, usual_group_size
from hsom_ros.models.stream.detector.report import Status
from hsom_ros.models.stream.engine import VERDICTS, Engine
from hsom_ros.models.stream.layers import new_adapters
from hsom_ros.models.stream.migration.format_1 import migrate
from hsom_ros.models.stream.monitor import PER_SAMPLE, Monitor, Reading, new_reading
from hsom_ros.models.stream.muting import mute_channels
from hsom_ros.models.stream.parts import REFUSED, WHOLE
from hsom_ros.models.stream.preprocessor import Preprocessor
from hsom_ros.models.stream.training import as_runs, check_runs, describe_training
from hsom_ros.storage.model_file import Model, ModelFile, named_arrays, prefixed

_NO_VERDICTS = np.zeros(0)
_BLOCK = 2**20  # The values that `fit` runs at once.

logger = logging.getLogger(__name__)


class StreamModel(Model):
    """Learns a stream of samples online, and gives predictions, alarms and states.

    Samples come in their raw units, at a steady `rate` in Hz, with NaN for missing. `horizon` is
    how many samples ahead to predict. Each sample is scored before it is learned. `commands` names
    the channels that are context only: they help to explain the others, and are never blamed.
    Only the first `layer_inputs` channels make the shapes, states and phase, and a channel is
    explained by the others of its `group_size`. A model that gains channels sets these two.

    >>> model = StreamModel(1)
    >>> signal = np.sin(np.arange(1200) * 0.3)
    >>> signal[1000:] = 0.1
    >>> readings = model.run(signal)
    >>> bool(readings.alarm[:1000].any()), bool(readings.alarm[1020:].all())
    (False, True)
    """

    def __init__(
        self,
        n_inputs: int,
        horizon: int = 1,
        rate: float | None = None,
        seed: int = 0,
        *,
        channels: Sequence[str] | None = None,
        units: Sequence[str] | None = None,
        commands: Sequence[str] = (),
        layer_inputs: int | None = None,
        group_size: int | None = None,
        config: StreamConfig | None = None,
    ) -> None:
        super().__init__()
        self.n_inputs = whole_number("n_inputs", n_inputs, 1, MAX_INPUTS)
        read = self.n_inputs if layer_inputs is None else layer_inputs
        self.layer_inputs = read = whole_number("layer_inputs", read, 1, self.n_inputs)
        group_size = usual_group_size(self.n_inputs) if group_size is None else group_size
        self.group_size = whole_number("group_size", group_size, 1, LARGEST_GROUP)
        longest = min(MAX_HORIZON, MAX_PENDING // self.n_inputs)
        self.horizon = whole_number("horizon", horizon, 1, longest)
        self.rate = _checked_rate(rate)
        self.seed = whole_number("seed", seed, 0, MAX_SEED)
        numbered = [f"channel_{index}" for index in range(self.n_inputs)]
        self.channels = _checked_texts("channels", channels, numbered)
        self._columns = Columns(
            self.n_inputs, self.channels, stand_ins=[*self.channels] == numbered
        )
        self.units = _checked_texts("units", units, [""] * self.n_inputs)
        self.commands = _checked_commands(commands, self.channels)
        if not isinstance(config, StreamConfig | None):
            raise InputError(f"config must be a StreamConfig, not {brief(config)}.")
        self.config = config or StreamConfig()
        self.spans = spans_of(self.config, self.rate)
        if self.n_inputs * self.spans.memory > 8 * MAX_PENDING:
            raise InputError(
                f"memory comes to {self.spans.memory} samples; with {self.n_inputs} inputs the "
                f"limit is {8 * MAX_PENDING // self.n_inputs}."
            )
        self.learning = True
        self.state_names: dict[int, str] = {}
        self.notes: dict[str, Any] = {}
        self.training: Training | None = None
        self._seam = False

        self.front = Preprocessor(self.channels, read, self.spans, self.seed)
        adapters = new_adapters(self.front, self.config, self.spans)
        self._compiled, phase = list(adapters.values()), self.config.phase
        # The phase layer steps apart, so that a model without one compiles none of it.
        self.phase = (
            PhaseAdapter(self.channels, read, self.front.size, phase, self.seed) if phase else None
        )
        self.roles = [*adapters, "context", *(["phase"] if phase else [])]
        self._renew_detector()
        self.sources = [adapter.source for adapter in self._adapters]
        sizes = [adapter.report_size for adapter in self._adapters]
        self.monitor = Monitor(
            self.channels,
            read,
            self.horizon,
            self.config,
            self.spans,
            self.seed,
            self.front.size,
            sizes,
        )
        self._join_parts()

    def _renew_detector(self) -> None:
        nodes, size = self.config.context_nodes, self.front.size
        self.detector = Detector(
            self.channels, self.commands, self.group_size, nodes, self.spans, self.rate, size
        )
        self._adapters: list[Any] = [*self._compiled, self.detector, *filter(None, [self.phase])]
        self.layers = [adapter.layer for adapter in self._adapters]

    def _join_parts(self) -> None:
        adapters, detector = self._compiled, self.detector
        states = [adapter.state for adapter in adapters]
        sizes = [*(adapter.report_size for adapter in adapters), detector.report_size]
        self._engine = Engine(
            self.front.state, states, detector.state, self.monitor.state, self.front.size, sizes
        )
        for part in self.front, *adapters, detector, self.monitor:
            part.engine = self._engine

    @in_turn
    def fit(self, runs: Any, names: Sequence[str] | None = None) -> "StreamModel":
        """Learn that `runs` are healthy: arrays of (ticks, channels), or one. Then freeze.

        Each run counts as a day of its own, and is judged by a detector that has not seen it, to
        set the limits. What the detector knew before is replaced. `training` tells what was found.
        `names` are for messages about the runs.
        """
        runs = as_runs(runs, self.n_inputs, self._columns)
        numbered = [f"Run {number + 1}" for number in range(len(runs))]
        names = _checked_texts("names", names, numbered)
        check_runs(runs, names, self.channels, self.detector.state.frame_ticks)
        runs = [np.clip(run, -LARGEST, LARGEST) for run in runs]
        glitched = drop_glitches(runs)
        self.begin_again()
        self._renew_detector()
        self._join_parts()
        unlike = fit_detector(self.detector, runs, self.seed)
        self._take_for_healthy(runs, 0)
        if self.monitor.state.order.statistic["blocks"]:  # Frozen, it must know their order too.
            ticks = self.ticks
            self._take_for_healthy(runs, FROZEN)
            self.monitor.state.counters["ticks"] = ticks
        self.begin_again()
        self.learning = False
        seconds = [len(run) / (self.rate or 1) for run in runs]
        still = self.detector.state.filters["unit"] == 0
        self.training = Training(
            seconds=seconds,
            unlike=[self.channels[index] if index >= 0 else "" for index in unlike],
            still=list(compress(self.channels, still)),
            glitches=list(compress(self.channels, glitched)),
            # The rule of three: none in that time bounds their rate so, at 95% confidence.
            supported_false_alarms_per_hour=3 * 3600 / sum(seconds),
        )
        for level, sentence in describe_training(self.training, self.config, names):
            logger.log(level, sentence)
        return self

    def _take_for_healthy(self, runs: Sequence[Array], flags: int) -> None:
        length = max(1, _BLOCK // self.n_inputs)
        for run in runs:
            for start in range(0, len(run), length):
                self._run(run[start : start + length], flags | CALIBRATING | RESET * (start == 0))

    def step(self, x: Any) -> Reading:
        """Take one sample. With one channel, a bare number will do."""
        row, layers = as_row(x, self.n_inputs, self._columns), len(self.layers)
        winners, distances = np.empty(layers, np.int64), np.empty(layers)
        outputs = np.empty((PER_SAMPLE, self.n_inputs))
        with self._lock:
            verdict = self._engine.advance(
                winners, distances, _NO_VERDICTS, WHOLE, self._flags(), 0, row, outputs.ravel()
            )
            if verdict[0] == REFUSED:
                refuse_infinity(row[None], self.channels)
            if self.phase:
                winners[-1] = self.phase.layer.step(row[self.phase.columns], self._flags())
                distances[-1] = self.phase.layer.distance
            self._seam = False
        return new_reading(winners, distances, outputs, verdict)

    @in_turn
    def run(self, samples: Any) -> Reading:
        """Do what `step` does for each row of (ticks, channels). Each field has a row a tick."""
        return self._run(as_rows(samples, self.n_inputs, self._columns), self._flags())

    def _run(self, rows: Array, flags: int) -> Reading:
        layers = len(self.layers)
        winners, distances = np.empty((len(rows), layers), np.int64), np.empty((len(rows), layers))
        outputs = np.empty((len(rows), PER_SAMPLE, self.n_inputs))
        verdicts = np.empty((len(rows), VERDICTS))
        flat = (array.ravel() for array in (winners, distances, verdicts))
        if (
            self._engine.advance(*flat, WHOLE, flags, 0, rows.ravel(), outputs.ravel())[0]
            == REFUSED
        ):
            refuse_infinity(rows, self.channels)
        if self.phase:
            winners[:, -1], _, distances[:, -1] = self.phase.run(rows, flags)
        self._seam &= len(rows) == 0
        state, novelty, onset, status = verdicts.T.copy()
        return Reading(
            winners=winners,
            distances=distances,
            state=state.astype(np.int64),
            prediction=outputs[:, 0],
            novelty=novelty,
            onset=onset,
            alarm=status == Status.ALARM,
            warming_up=status == Status.WARMING_UP,
            status=status.astype(np.int64),
            expected=outputs[:, 1],
            deviations=outputs[:, 2],
        )

    def step_layer(self, index: int, vector: Any, spike: int, flags: int = 0) -> tuple[int, Array]:
        """Step one layer alone, and return its spike and its report for the monitor.

        A layer whose source is -1 reads `vector`, from `front.step`. Others read their `spike`.
        """
        with self._lock:
            return self._adapters[index].step(vector, spike, flags)

    @in_turn
    def reset(self) -> None:
        """Mark a seam: the next sample does not follow on from the last. What is learned stays."""
        self._seam = True

    @in_turn
    def begin_again(self) -> None:
        """Mark the start of an unrelated run: a seam that also ends the standing alarm.

        What is learned stays, with no new warm-up. A fault that remains raises a new alarm.
        """
        self.detector.begin_again()
        self.monitor.end_alarm(accepted=False)
        self.reset()

    @in_turn
    def accept(self) -> None:
        """End the standing alarm, and learn its channels again. The others stay watched."""
        self.detector.accept()
        self.monitor.end_alarm(accepted=True)

    @in_turn
    def name_state(self, state: int, name: str) -> None:
        """Name a state that has been found. `state_names` is saved with the model."""
        found = int(self.monitor.state.states.counters[0]["found"])
        state = whole_number("The id of a state", state, 0, max(0, found - 1))
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"A state's name must be text, not {brief(name)}.")
        self.state_names[state] = name

    @property
    def ticks(self) -> int:
        """How many samples the model has taken."""
        return self.monitor.ticks

    @property
    def warming_up(self) -> bool:
        """Whether no channel has finished its warm-up, so that none can raise an alarm yet."""
        return self.detector.warming_up

    @property
    def alarms(self) -> list[Alarm]:
        """The latest alarms, oldest first, up to `config.alarms_kept`."""
        return self.monitor.alarms

    def describe(self) -> dict[str, Any]:
        return {
            "channels": list(self.channels),
            "units": list(self.units),
            "commands": list(self.commands),
            "layer_inputs": self.layer_inputs,
            "group_size": self.group_size,
            "training": self.training and self.training._asdict(),
            "rate": self.rate,
            "horizon": self.horizon,
            "seed": self.seed,
            "config": self.config.to_mapping(),
            "learning": bool(self.learning),
            "at_seam": self._seam,
            "state_names": {str(state): name for state, name in self.state_names.items()},
            "notes": self.notes,
            **self._columns.describe(),
        }

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "StreamModel":
        model = cls(
            len(description["channels"]),
            description["horizon"],
            description["rate"],
            description["seed"],
            channels=description["channels"],
            units=description["units"],
            commands=description.get("commands", ()),
            layer_inputs=description.get("layer_inputs"),
            group_size=description.get("group_size"),
            config=StreamConfig.from_mapping(description["config"]),
        )
        model.learning, model._seam = description["learning"], description["at_seam"]
        model.state_names = {int(key): name for key, name in description["state_names"].items()}
        model._columns.restore(description)
        model.notes = dict(description["notes"])
        if description.get("training"):
            model.training = Training(**description["training"])
        return model

    def fill(self, saved: ModelFile) -> None:
        if saved.format == 1:
            migrate(
                saved.arrays, self.arrays(), self.front, self.layers, self.detector, self.monitor
            )
        else:
            super().fill(saved)
            mute_channels(self.detector, np.zeros(self.n_inputs, bool))  # That lasts for one run.

    def arrays(self) -> dict[str, Array]:
        arrays = prefixed("front", named_arrays(self.front.state))
        for number, adapter in enumerate(self._adapters, 1):
            arrays |= prefixed(f"layer_{number}", adapter.arrays())
        arrays |= prefixed("monitor", named_arrays(self.monitor.state))
        return {name: array for name, array in arrays.items() if array.size}

    def _flags(self) -> int:
        return (0 if self.learning else FROZEN) | (RESET if self._seam else 0)


def _checked_rate(rate: Any) -> float | None:
    if rate is None:
        return None
    if not isinstance(rate, numbers.Real) or not 1e-9 <= float(rate) <= 1e6 or math.isnan(rate):
        raise InputError(f"rate must be from 1e-9 to 1e6 Hz, or None, not {brief(rate)}.")
    return float(rate)


def _checked_commands(commands: Any, channels: tuple[str, ...]) -> tuple[str, ...]:
    listed = (
        list(commands) if np.iterable(commands) and not isinstance(commands, str) else [commands]
    )
    for name in listed:
        if not isinstance(name, str) or name not in channels:
            raise InputError(
                f"commands holds {brief(name)}, which is not among the {len(channels)} channels, "
                f"whose names are like {channels[0]!r}."
            )
    if set(listed) == set(channels):
        raise InputError("Every channel is a command, which leaves nothing to judge.")
    return tuple(name for name in channels if name in listed)


def _checked_texts(name: str, texts: Any, default: list[str]) -> tuple[str, ...]:
    if texts is None:
        return tuple(default)
    listed = list(texts) if np.iterable(texts) and not isinstance(texts, str) else []
    if len(listed) != len(default) or not all(isinstance(text, str) for text in listed):
        raise InputError(f"{name} must be {len(default)} texts, not {brief(texts)}.")
    return tuple(map(str, listed))
