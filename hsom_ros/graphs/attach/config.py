"""The settings of a graph that watches live topics."""

from dataclasses import dataclass
from typing import Any, ClassVar

from hsom_ros.common.settings import setting
from hsom_ros.graphs.config import ISOLATE, checked_namespace
from hsom_ros.graphs.stream_config import StreamGraphConfig
from hsom_ros.streams.config import CHANNEL_SETTINGS


@dataclass(frozen=True)
class AttachConfig(StreamGraphConfig):
    """Learn live topics."""

    graph: ClassVar[str] = "attach"

    isolate: bool = setting(False, ISOLATE)
    use_sim_time: bool = setting(False, "Tell time by /clock, so that a pause is not a silence.")
    mute: tuple[str, ...] = setting(
        (), "Do not judge or learn the channels whose names hold this text. * stands for any text."
    )
    robot_namespace: str = setting(
        "",
        "Where relative topics and a model's topics are. Unset, the namespace that launch pushes "
        "or that __ns gives, less a last /hsom.",
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        checked_namespace("robot_namespace", self.robot_namespace)

    @property
    def keeps_unasked(self) -> bool:
        return True

    @property
    def defining(self) -> tuple[str, ...]:
        return (*super().defining, *(f"sampler.{name}" for name in ("rate", *CHANNEL_SETTINGS)))

    @property
    def identity(self) -> list[str]:
        topics = sorted({"/" + topic.lstrip("/") for topic in self.topics})
        # Whoever freezes a model that they name wants that one, not what a run has added to it.
        return [*topics, "frozen"] if self.frozen and self.model_file else topics

    @property
    def noted(self) -> dict[str, Any]:
        return {"started_frozen": self.frozen}
