"""What the settings of the maze and the crawler share."""

from dataclasses import dataclass

from hsom_ros.common.settings import setting
from hsom_ros.graphs.config import GraphConfig


@dataclass(frozen=True)
class SimulationConfig(GraphConfig):
    rate: float | None = setting(
        None,
        "Steps a second. 0 is as fast as it can. Unset, it is 0 unless the run is watched, when "
        "slow scenes take turns with fast-forwarding.",
        low=0,
        high=1e6,
    )
    rviz: bool = setting(False, "Show the run in RViz.")
