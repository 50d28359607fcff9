"""The stream model's parts as stages."""

from collections.abc import Callable
from functools import cache
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, RunFailed, brief
from hsom_ros.common.text import listed
from hsom_ros.core.flags import ACCEPT, NEW_RUN, RESET, SILENCE
from hsom_ros.graphs.attach.coverage import Coverage
from hsom_ros.graphs.start import Start
from hsom_ros.graphs.stream_config import BUDGET, StreamGraphConfig
from hsom_ros.models.stream.budget import with_budget
from hsom_ros.models.stream.growing import with_channels
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.models.stream.muting import mute_channels
from hsom_ros.replay.models import load_labeller, load_model, new_model
from hsom_ros.runtime.packet import NO_VALUES, Packet, Replies
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.synchronizer import Synchronizer
from hsom_ros.streams.config import holds_any
from hsom_ros.streams.layout import Layout

# ACCEPT and NEW_RUN are each sent once, and a live stream may lose that tick. So every tick's flags
# also count the accepts so far, and a stage that missed one acts on the next.
_COUNT_UNIT, _COUNTS = 2**20, 2**10  # The count takes bits 20 to 29.


def counting_accepts(flags: int, accepts: int) -> int:
    return flags + accepts % _COUNTS * _COUNT_UNIT


def flags_since(last: Packet | None, packet: Packet) -> int:
    """Return the flags of `packet`, with those that were lost since a stage took `last`."""
    accepts, flags = divmod(packet.flags, _COUNT_UNIT)
    if accepts != (last.flags // _COUNT_UNIT if last else 0):
        flags |= ACCEPT
    if last is None and packet.tick:  # A live stream's first tick always begins a new run.
        flags |= NEW_RUN
    return flags


class Growth(NamedTuple):
    """How a model last gained channels."""

    tick: int  # The first that has them.
    new_layers: bool  # See `with_channels`.


class SharedModel:
    """Each process builds the whole model once the channels are known, and steps its own parts."""

    def __init__(self, build: Callable[[Layout], StreamModel]) -> None:
        self._build = build
        self.layout: Layout | None = None
        self._model: StreamModel | None = None
        self.growth = Growth(0, False)
        self.adjustable: dict[str, Any] = {}
        self.adjustments = 0  # How often that has changed.
        self.muted: list[int] = []

    @property
    def model(self) -> StreamModel:
        if self._model is None:
            raise InputError("A tick came before the sensor node's list of channels.")
        return self._model

    def adopt(self, layout: Layout) -> None:
        """Build the model for `layout`. Only the first call counts."""
        if self._model is None:
            self._model, self.layout = self._build(layout), layout
            self._model.learning = True  # Freezing comes as a flag, so that it lands on one tick.
            self._follow_settings()

    def grow(self, layout: Layout, growth: Growth) -> None:
        """Give the model the channels that `layout` has beyond its own, if any."""
        if len(layout.channels) > self.model.n_inputs:
            names = layout.names, layout.units, layout.commands
            self._model = with_channels(self.model, *names, new_layers=growth.new_layers)
            self.layout, self.growth = layout, growth
            layout.save_in(self._model)
            self._follow_settings()

    def adjust(self, settings: dict[str, Any], adjustments: int) -> None:
        self.adjustable, self.adjustments = settings, adjustments
        self._follow_settings()

    def _follow_settings(self) -> None:
        if not (self._model and self.adjustable):
            return
        if self.adjustable[BUDGET] != self._model.config.budget:
            self._model = with_budget(self._model, self.adjustable[BUDGET])
        wanted = np.array(
            [holds_any(name, self.adjustable["mute"]) for name in self._model.channels]
        )
        mute_channels(self._model.detector, wanted)
        self.muted = np.flatnonzero(wanted).tolist()


class ModelStage(Stage):
    """A stage that steps one part of the shared model. The sensor sends the others its channels."""

    shared: SharedModel

    @property
    def model(self) -> StreamModel:  # type: ignore[override]
        return self.shared.model

    @property
    def has_shard(self) -> bool:
        return True

    @property
    def unready(self) -> list[str]:
        return []

    @property
    def adjustable(self) -> dict[str, Any]:
        return self.shared.adjustable

    def check_change(self, name: str, value: Any) -> None:
        if value is None:
            raise InputError(f"{name} needs a value while the graph runs.")
        if name != "mute" or not self.ready():
            return
        channels = list(self.model.channels)
        for pattern in {*value} - {*self.adjustable[name]}:  # An old one may await a late topic.
            if not any(holds_any(channel, [pattern]) for channel in channels):
                raise InputError(f"No channel holds {brief(pattern)}. They are {listed(channels)}.")

    def receive(self, topic: str, packet: Packet) -> Replies:
        # A tick of fewer channels may still have been on its way. It counts as dropped.
        return [] if packet.tick < self.shared.growth.tick else super().receive(topic, packet)

    def ready(self) -> bool:
        return self.shared.layout is not None

    @property
    def revision(self) -> int:
        layout = self.shared.layout
        return len(layout.channels) + self.shared.adjustments if layout else 0

    def metadata(self) -> dict[str, Any]:
        shared = self.shared
        if not shared.layout:
            return {}
        adjusted = shared.adjustable, shared.adjustments
        return {"layout": shared.layout.to_mapping(), "growth": shared.growth, "adjusted": adjusted}

    def take_metadata(self, metadata: dict[str, Any]) -> None:
        try:
            layout = Layout.from_mapping(metadata["layout"])
            self.shared.adopt(layout)
            self.shared.grow(layout, Growth(*metadata["growth"]))
            settings, adjustments = metadata["adjusted"]
            if adjustments > self.shared.adjustments:
                self.shared.adjust(settings, adjustments)
        except (KeyError, TypeError, ValueError) as error:
            raise RunFailed(f"{self.name} cannot take the sensor's channels: {error}") from None


class LayerStage(ModelStage):
    def __init__(
        self,
        shared: SharedModel,
        index: int,
        source: int,
        nodes: int,
        prepare: Callable[[], None],
        lossless: bool,
    ) -> None:
        name = f"layer_{index + 1}"
        below = "input" if source < 0 else f"layer_{source + 1}/spikes"
        synchronizer = Synchronizer({below: None}, self._step, lossless=lossless)
        super().__init__(name, [synchronizer], [f"{name}/spikes", f"{name}/report"], prepare)
        self.shared, self._index, self._nodes = shared, index, nodes
        self._last: Packet | None = None

    @property
    def warming_up(self) -> bool:
        return not self.ready() or (self._judges and self._needs_learning())

    @property
    def unready(self) -> list[str]:
        """The channels that are in a warm-up of their own."""
        if not (self.ready() and self._judges) or self.model.warming_up:
            return []
        return list(compress(self.model.channels, self.model.detector.unready))

    @property
    def _judges(self) -> bool:
        """Only the context layer's process steps the detector, and so knows its state."""
        return self.model.roles[self._index] == "context"

    def _needs_learning(self) -> bool:
        detector = self.model.detector  # What was accepted is learned in a frozen run too.
        late = detector.unready & (detector.state.channels["relearning"] == 0)
        return detector.warming_up or bool(late.any())

    def _step(self, below: Packet) -> Replies:
        flags = flags_since(self._last, below)
        spike, report = self.model.step_layer(self._index, below.values, below.spike, flags)
        self._last = below
        spikes = below.with_spike(spike, self._nodes)
        return [(self.outputs[0], spikes), (self.outputs[1], below.with_values(report))]


class MonitorStage(ModelStage):
    """Joins the input and every layer. Its node replaces `on_reading` to publish the answers.

    A lossless one also sends them to the sensor, as `reading`.
    """

    def __init__(
        self, shared: SharedModel, layers: int, prepare: Callable[[], None], lossless: bool
    ) -> None:
        numbers = range(1, layers + 1)
        topics = ["input", *(f"layer_{n}/{kind}" for kind in ("spikes", "report") for n in numbers)]
        synchronizer = Synchronizer(dict.fromkeys(topics), self._step, lossless=lossless)
        super().__init__("monitor", [synchronizer], ["reading"] if lossless else [], prepare)
        self.shared, self._layers = shared, layers
        self.on_reading: Callable[[Packet, Reading], None] = lambda packet, reading: None
        self.coverage, self._lossless = Coverage(), lossless
        self._last: Packet | None = None

    def _step(self, below: Packet, *layers: Packet) -> Replies:
        # A layer that lost ticks has cleared its memory, even if no tick was lost here.
        flags = flags_since(self._last, below) | max(packet.flags & RESET for packet in layers)
        spikes = [packet.spike for packet in layers[: self._layers]]
        reports = [packet.values for packet in layers[self._layers :]]
        if self.shared.muted:  # Without a channel, the same movement makes other shapes.
            self.model.monitor.skip_order_check()
        reading = self.model.monitor.step(below.values, spikes, reports, flags)
        self.alarmed = bool(reading.alarm)
        checked = self.coverage.check(self.model, below, flags, reading)
        self._last, reading = below, reading if self._lossless else checked
        self.on_reading(below, reading)
        return [(topic, below.with_values(np.hstack(reading))) for topic in self.outputs]


def unpack_readings(rows: Array, layers: int) -> Reading:
    """Turn the values of `reading` packets, one a row, into what `StreamModel.run` gives."""
    count = (rows.shape[1] - 2 * layers - 6) // 3
    edges = np.cumsum([layers, layers, 1, count, 1, 1, 1, 1, 1, count])
    fields = Reading(*np.split(rows, edges, axis=1))
    return fields._replace(
        winners=fields.winners.astype(np.int64),
        state=fields.state[:, 0].astype(np.int64),
        novelty=fields.novelty[:, 0],
        onset=fields.onset[:, 0],
        alarm=fields.alarm[:, 0] > 0,
        warming_up=fields.warming_up[:, 0] > 0,
        status=fields.status[:, 0].astype(np.int64),
    )


class StreamStages:
    """All of a stream's stages but its sensor."""

    def __init__(self, config: StreamGraphConfig, start: Start | None, *, lossless: bool) -> None:
        if config.frozen and not start:
            raise InputError("frozen scores with a saved model. Name one with --model.")
        self.saved = saved = load_model(start.path, config) if start else None
        self.labeller = load_labeller(config)
        self.shared = SharedModel(lambda layout: saved or new_model(layout, config))
        # The channels are not known yet, but any model with these layers runs the same kernels.
        self._spare = spare = StreamModel(1, config=saved.config if saved else config.model)
        self.layers = [
            LayerStage(self.shared, index, source, layer.config.nodes, self.prepare, lossless)
            for index, (source, layer) in enumerate(zip(spare.sources, spare.layers, strict=True))
        ]
        self.monitor = MonitorStage(self.shared, len(self.layers), self.prepare, lossless)

    def prepare(self) -> None:
        spare = self._spare
        vector = spare.front.step(np.zeros(1))
        reports = [
            spare.step_layer(index, vector if source < 0 else NO_VALUES, SILENCE)[1]
            for index, source in enumerate(spare.sources)
        ]
        spare.monitor.step(vector, [SILENCE] * len(reports), reports)
        _prepare_accept()


@cache
def _prepare_accept() -> None:
    """Accepting runs a kernel of its own, but only while an alarm stands."""
    model, signal = StreamModel(1), np.sin(np.arange(600) * 0.3)
    signal[400:] = np.nan
    model.run(signal)
    model.accept()
