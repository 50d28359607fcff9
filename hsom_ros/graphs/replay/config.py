"""The settings of a graph that plays a recording."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import setting
from hsom_ros.graphs.stream_config import StreamGraphConfig

if TYPE_CHECKING:
    from hsom_ros.runtime.stage import Stage


@dataclass(frozen=True)
class ReplayGraphConfig(StreamGraphConfig):
    """Play a bag or a CSV file into the nodes."""

    graph: ClassVar[str] = "replay"
    sensor_node: ClassVar[str] = "hsom_ros.ros.nodes.replay:PlayerNode"

    bag: str = setting("", "The bag or CSV file to play.")
    out: str = setting("", "The folder to write in. By default, a new one.")
    overwrite: bool = setting(False, "Replace earlier results there.")
    speed: float = setting(
        0.0, "How many times faster than it was recorded. 0 is as fast as it can.", low=0, high=1e6
    )
    msg_path: tuple[str, ...] = setting((), "Folders of .msg files for types that the bag lacks.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.checkpoints:
            raise InputError("A replay keeps its checkpoints with its results. Set out instead.")

    def node_names(self) -> list[str]:
        if not Path(self.bag).exists() or not self.bag:
            raise InputError(f"There is no recording {self.bag!r}. Name one with bag:=PATH.")
        return super().node_names()

    def new_stages(self) -> list["Stage"]:
        from hsom_ros.graphs.replay.stages import Player
        from hsom_ros.graphs.stream_stages import StreamStages

        rest = StreamStages(self, lossless=True)
        return [Player(self, rest.shared, rest.prepare), *rest.layers, rest.monitor]
