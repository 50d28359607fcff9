"""What the settings of the live graph and the replay graph share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import setting
from hsom_ros.graphs.config import SINGLE_PROCESS, GraphConfig
from hsom_ros.models.stream.config import StreamConfig
from hsom_ros.replay.config import ReplayConfig

if TYPE_CHECKING:
    from hsom_ros.labelling.labeller import Labeller
    from hsom_ros.models.stream.model import StreamModel
    from hsom_ros.streams.layout import Layout


@dataclass(frozen=True)
class StreamGraphConfig(GraphConfig, ReplayConfig):
    """A config file of `hsom replay` also serves these graphs."""

    spellings: ClassVar[dict[str, str]] = {"model": "Short for model_file."}
    lifted: ClassVar[tuple[str, ...]] = (
        *("sampler.rate", "sampler.ignore", "sampler.circular", "sampler.command"),
        *("model.warm_up", "model.false_alarms_per_hour", "model.memory"),
    )
    sensor_node: ClassVar[str]

    topics: tuple[str, ...] = setting((), "Topics, each as /topic or /topic.field[2].")
    model_file: str = setting("", "Start from this model.npz, which is never changed.")
    frozen: bool = setting(False, "Only score with that model: learn nothing.")
    plot_layout: str = setting("", "Write a PlotJuggler layout for this run's topics to this file.")
    single_process: bool = setting(True, SINGLE_PROCESS)

    @classmethod
    def spell_out(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        settings = super().spell_out(arguments)
        if "model" in settings:
            settings["model_file"] = settings.pop("model")
        lists = {"topics", "sampler.ignore", "sampler.circular", "sampler.command"}
        for name in settings.keys() & lists:
            settings[name] = _listed(settings[name])
        return settings

    @property
    def hands_over(self) -> bool:
        return self.single_process

    @property
    def defining(self) -> tuple[str, ...]:
        return ("model_file", "model", "horizon", "seed")

    @property
    def first_model(self) -> str:
        return self.model_file

    @cached_property
    def saved_model(self) -> "StreamModel | None":
        if not self.start:
            if self.frozen:
                raise InputError("frozen scores with a saved model. Name one with --model.")
            return None
        from hsom_ros.replay.models import load_model

        return load_model(self.start.path, self)

    @cached_property
    def labeller(self) -> "Labeller | None":
        from hsom_ros.replay.models import load_labeller

        return load_labeller(self)

    @property
    def kept_layout(self) -> "Layout | None":
        from hsom_ros.replay.models import kept_layout

        return kept_layout(self.saved_model, self.labeller, self.topics, self)

    @property
    def layer_config(self) -> StreamConfig:
        """Read from the file's header, since `ros2 launch` may have no numba to build a model."""
        if not self.start:
            return self.model
        if "channels" not in self.start.description or "horizon" not in self.start.description:
            raise InputError(f"{self.start.path} does not hold a StreamModel.")
        return StreamConfig.from_mapping(self.start.description["config"])

    def model_for(self, layout: "Layout") -> "StreamModel":
        from hsom_ros.replay.models import new_model

        return self.saved_model or new_model(layout, self)

    def node_names(self) -> list[str]:
        layers = range(1, self.layer_config.layer_count + 1)
        return ["sensor", *(f"layer_{number}" for number in layers), "monitor"]

    def node_class(self, name: str) -> str:
        special = {"sensor": self.sensor_node, "monitor": "hsom_ros.ros.nodes.monitor:MonitorNode"}
        return special.get(name, "hsom_ros.ros.nodes.stream:StreamNode")


def _listed(text: str) -> list[str]:
    """Read a launch argument's list, typed as `/a /b`, `/a,/b` or `['/a', '/b']`."""
    return re.findall(r"""[^\s,'"]+""", re.sub(r"^\s*\[(.*)\]\s*$", r"\1", text))
