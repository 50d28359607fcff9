"""The settings for driving the user's own robot."""

from dataclasses import dataclass
from typing import ClassVar

from hsom_ros.common.settings import setting
from hsom_ros.core.config import MAX_SEED
from hsom_ros.graphs.config import ISOLATE, SINGLE_PROCESS, GraphConfig
from hsom_ros.models.agent.config import LAYER_NAMES, MAX_ACTIONS, MAX_CHANNELS, AgentConfig


@dataclass(frozen=True)
class DriveConfig(GraphConfig):
    """Learn to drive a robot that publishes observations and rewards."""

    graph: ClassVar[str] = "drive"

    single_process: bool = setting(True, SINGLE_PROCESS)
    isolate: bool = setting(False, ISOLATE)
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
        1.0,
        "How old an observation may be, if the robot does not wait for its action.",
        low=0.001,
        high=1e6,
        unit="s",
    )
    safe_action: int | None = setting(
        None,
        "The action to send on stale input, a silent node, deactivation or exit.",
        low=0,
        high=MAX_ACTIONS,
    )
    model: str = setting("", "Start from this agent's file, which is never changed.")
    frozen: bool = setting(False, "Act on the model without learning, exploring or saving.")
    seed: int = setting(0, "Seeds a new agent.", low=0, high=MAX_SEED)
    event: AgentConfig = setting(AgentConfig(), "A new agent's settings.")

    @property
    def hands_over(self) -> bool:
        return self.single_process

    @property
    def defining(self) -> tuple[str, ...]:
        return ("model", "channels", "actions", "seed", "event")

    @property
    def keeps_unasked(self) -> bool:
        return not self.frozen

    @property
    def identity(self) -> list[str]:
        sizes = {"channels": self.channels, "actions": self.actions}
        return [] if self.model else [f"{size} {name}" for name, size in sizes.items()]

    @property
    def moves_robot(self) -> bool:
        return True

    @property
    def first_model(self) -> str:
        return self.model

    def node_names(self) -> list[str]:
        return ["robot", *LAYER_NAMES, "policy"]
