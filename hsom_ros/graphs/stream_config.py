"""What the settings of the live graph and the replay graph share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from hsom_ros.common.settings import definitions, setting
from hsom_ros.graphs.config import SINGLE_PROCESS, GraphConfig
from hsom_ros.models.stream.config import StreamConfig
from hsom_ros.replay.config import ReplayConfig

BUDGET = "model.false_alarms_per_hour"


@dataclass(frozen=True)
class StreamGraphConfig(GraphConfig, ReplayConfig):
    """A config file of `hsom replay` also serves these graphs."""

    spellings: ClassVar[dict[str, str]] = {"model": "Short for model_file."}
    lifted: ClassVar[tuple[str, ...]] = (
        *("sampler.rate", "sampler.ignore", "sampler.circular", "sampler.command"),
        *("model.warm_up", "model.false_alarms_per_hour", "model.memory"),
    )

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
        lists = {"topics", "remap", "mute", "sampler.ignore", "sampler.circular", "sampler.command"}
        for name in settings.keys() & lists:
            settings[name] = _listed(settings[name])
        return settings

    @property
    def hands_over(self) -> bool:
        return self.single_process

    @property
    def defining(self) -> tuple[str, ...]:
        model = [f"model.{name}" for name in definitions(StreamConfig)]
        return ("model_file", *(name for name in model if name != BUDGET), "horizon", "seed")

    @property
    def first_model(self) -> str:
        return self.model_file

    def node_names(self) -> list[str]:
        return ["sensor", *(f"layer_{n + 1}" for n in range(self.model.layer_count)), "monitor"]


def _listed(text: str) -> list[str]:
    """Read a launch argument's list, typed as `/a /b`, `/a,/b` or `['/a', '/b']`."""
    return re.findall(r"""[^\s,'"]+""", re.sub(r"^\s*\[(.*)\]\s*$", r"\1", text))
