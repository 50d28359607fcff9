"""The settings of a graph that plays a recording."""

from dataclasses import dataclass
from typing import ClassVar

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import setting
from hsom_ros.graphs.stream_config import StreamGraphConfig


@dataclass(frozen=True)
class ReplayGraphConfig(StreamGraphConfig):
    """Play a bag or a CSV file into the nodes."""

    graph: ClassVar[str] = "replay"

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
