"""The settings of a run in the maze."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from hsom_ros.core.config import MAX_SEED
from hsom_ros.core.errors import InputError, brief
from hsom_ros.core.settings import setting
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.models.thesis_agent.config import RULES, ThesisConfig

if TYPE_CHECKING:
    from hsom_ros.chain.stage import Stage


@dataclass(frozen=True)
class TigerConfig(GraphConfig):
    """Learn the tiger T-maze."""

    graph: ClassVar[str] = "tiger"
    spellings: ClassVar[dict[str, str]] = {"maze": "The stem and the arm together, such as 2+1."}

    stem: int = setting(1, "Moves from the start to the junction.", low=1, high=1_000_000)
    arm: int = setting(1, "Moves from the junction to either end.", low=1, high=1_000_000)
    agent: str = setting("feed_up", "The agent's value rule.", choices=RULES)
    steps: int = setting(20_000, "Steps to learn for.", low=1, high=10**15)
    seed: int = setting(0, "Seeds the maze and the agent.", low=0, high=MAX_SEED)
    rate: float = setting(0.0, "Steps a second. 0 is as fast as it can.", low=0, high=1e6)
    trace: str = setting("", "A CSV file to write, with one row a tick.")
    json: bool = setting(False, "Print the result as one JSON object.")
    thesis: ThesisConfig = setting(ThesisConfig(), "The agent's maps and values.")

    @classmethod
    def spell_out(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        settings = dict(arguments)
        if "maze" in settings:
            maze = settings.pop("maze")
            lengths = re.fullmatch(r"\s*(\d+)\s*\+\s*(\d+)\s*", str(maze))
            if not lengths:
                raise InputError(f"maze must be stem+arm, such as 2+1, not {brief(maze)}.")
            if "stem" in settings or "arm" in settings:
                raise InputError("Give either maze, or stem and arm.")
            settings["stem"], settings["arm"] = lengths.groups()
        return settings

    def node_names(self) -> list[str]:
        return ["robot", "layer_1", "layer_2", "policy"]

    def stages(self) -> list["Stage"]:
        from hsom_ros.graphs.tiger.thesis_stages import thesis_stages

        return thesis_stages(self)

    def caveats(self) -> list[str]:
        slots = self.thesis.sequences.length
        needed = self.thesis.slots_needed(self.agent, self.stem, self.arm)
        if needed <= slots:
            return []
        return [
            f"This maze is longer than the agent can remember: its tape holds {slots} steps, and "
            f"{self.stem}+{self.arm} needs {needed}. Expect its turns to stay at chance."
        ]
