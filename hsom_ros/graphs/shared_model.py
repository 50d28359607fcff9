"""The stream model as the stages of one process see it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from hsom_ros.common.errors import InputError, RunFailed
from hsom_ros.models.stream.growing import with_channels
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.stage import Stage
from hsom_ros.streams.layout import Layout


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

    def grow(self, layout: Layout, growth: Growth) -> None:
        """Give the model the channels that `layout` has beyond its own, if any."""
        if len(layout.channels) > self.model.n_inputs:
            names = layout.names, layout.units, layout.commands
            self._model = with_channels(self.model, *names, new_layers=growth.new_layers)
            self.layout, self.growth = layout, growth
            layout.save_in(self._model)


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

    def receive(self, topic: str, packet: Packet) -> Replies:
        # A tick of fewer channels may still have been on its way. It counts as dropped.
        return [] if packet.tick < self.shared.growth.tick else super().receive(topic, packet)

    def ready(self) -> bool:
        return self.shared.layout is not None

    @property
    def revision(self) -> int:
        return len(self.shared.layout.channels) if self.shared.layout else 0

    def metadata(self) -> dict[str, Any]:
        layout = self.shared.layout
        return {"layout": layout.to_mapping(), "growth": self.shared.growth} if layout else {}

    def take_metadata(self, metadata: dict[str, Any]) -> None:
        try:
            layout = Layout.from_mapping(metadata["layout"])
            self.shared.adopt(layout)
            self.shared.grow(layout, Growth(*metadata["growth"]))
        except (KeyError, TypeError, ValueError) as error:
            raise RunFailed(f"{self.name} cannot take the sensor's channels: {error}") from None
