"""The settings for driving the user's own robot."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from hsom_ros.core.config import MAX_SEED
from hsom_ros.core.settings import setting
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.models.agent.config import LAYER_NAMES, MAX_ACTIONS, MAX_CHANNELS, AgentConfig

if TYPE_CHECKING:
    from hsom_ros.chain.stage import Stage


@dataclass(frozen=True)
class DriveConfig(GraphConfig):
    """Learn to drive a robot that publishes observations and rewards."""

    graph: ClassVar[str] = "drive"

    single_process: bool = setting(True, "Run all nodes in one process. Saving needs this.")
    isolate: bool = setting(
        False,
        "Keep the nodes on this machine and, unless ROS_DOMAIN_ID is set, in their own domain.",
    )
    channels: int | None = setting(None, "Numbers in an observation.", low=1, high=MAX_CHANNELS)
    actions: int | None = setting(None, "Actions to choose from.", low=1, high=MAX_ACTIONS)
    rate: float = setting(
        0.0,
        "Steps a second, for a robot that runs freely. At 0, each observation and its reward make "
        "one step, for a simulator that waits for the action.",
        low=0,
        high=1000,
    )
    stale_after: float = setting(
        1.0, "With a rate: how old an observation may be.", low=0.001, high=1e6, unit="s"
    )
    safe_action: int | None = setting(
        None,
        "The action to send on stale input, a silent node, deactivation or exit.",
        low=0,
        high=MAX_ACTIONS,
    )
    model: str = setting("", "The agent's file: loaded if it exists, and saved while learning.")
    save_period: float = setting(60.0, "Time between saves.", low=0.1, high=1e9, unit="s")
    frozen: bool = setting(False, "Act on the model without learning, exploring or saving.")
    seed: int = setting(0, "Seeds a new agent.", low=0, high=MAX_SEED)
    event: AgentConfig = setting(AgentConfig(), "A new agent's settings.")

    @property
    def hands_over(self) -> bool:
        return self.single_process

    def node_names(self) -> list[str]:
        return ["robot", *LAYER_NAMES, "policy"]

    def stages(self) -> list["Stage"]:
        from hsom_ros.graphs.drive.stages import drive_stages

        return drive_stages(self)

    def node_class(self, name: str) -> str:
        if name == "robot":
            return "hsom_ros.ros.drive_node:DriveNode"
        return super().node_class(name)

    def caveats(self) -> list[str]:
        return [] if self.model else ["No model file is named, so what is learned will be lost."]
