"""The settings of a replay."""

from dataclasses import dataclass

from hsom_ros.common.settings import Settings, setting
from hsom_ros.core.config import MAX_SEED
from hsom_ros.models.stream.config import StreamConfig
from hsom_ros.streams.config import SamplerConfig
from hsom_ros.streams.remapping import parse_rules


@dataclass(frozen=True)
class ReplayConfig(Settings):
    """How a recording becomes channels, and how a new model learns them."""

    horizon: float | None = setting(
        None, "How far ahead to predict. Unset, one tick.", low=0, high=1e9, unit="s"
    )
    seed: int = setting(0, "Seeds a new model.", low=0, high=MAX_SEED)
    classifier: str = setting("", "Also label each tick, with this file from hsom teach.")
    remap: tuple[str, ...] = setting(
        (),
        "FROM:=TO reads the topic or namespace TO where the model has FROM, as in "
        "/robot_1:=/robot_2. Repeat it for more.",
    )
    checkpoint_period: float = setting(
        60.0, "How often to save what has been learned.", low=0, high=1e9, unit="s"
    )
    sampler: SamplerConfig = setting(SamplerConfig(), "The channels and their clock.")
    model: StreamConfig = setting(StreamConfig(), "The model.")

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_rules(self.remap)
