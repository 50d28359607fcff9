"""The stream model as the stages of one process see it."""

from collections.abc import Callable
from typing import Any

from hsom_ros.chain.stage import Stage
from hsom_ros.core.errors import InputError, RunFailed
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.streams.layout import Layout


class SharedModel:
    """Each process builds the whole model once the channels are known, and steps its own parts."""

    def __init__(self, build: Callable[[Layout], StreamModel]) -> None:
        self._build = build
        self.layout: Layout | None = None
        self._model: StreamModel | None = None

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


class ModelStage(Stage):
    """A stage that steps one part of the shared model. The sensor briefs the others on it."""

    shared: SharedModel

    @property
    def model(self) -> StreamModel:  # type: ignore[override]
        return self.shared.model

    @property
    def has_part(self) -> bool:
        return True

    def ready(self) -> bool:
        return self.shared.layout is not None

    def briefing(self) -> dict[str, Any]:
        return self.shared.layout.to_mapping() if self.shared.layout else {}

    def brief(self, briefing: dict[str, Any]) -> None:
        try:
            self.shared.adopt(Layout.from_mapping(briefing))
        except (KeyError, TypeError, ValueError) as error:
            raise RunFailed(f"{self.name} cannot take the sensor's channels: {error}") from None
