"""The settings of a run in the maze."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.settings import setting
from hsom_ros.core.config import MAX_SEED
from hsom_ros.graphs.simulation_config import SimulationConfig
from hsom_ros.models.agent.config import LAYER_NAMES, AgentConfig
from hsom_ros.models.phase.config import PhaseAgentConfig
from hsom_ros.models.thesis_agent.config import RULES, ThesisConfig


@dataclass(frozen=True)
class TigerConfig(SimulationConfig):
    """Learn the tiger T-maze."""

    graph: ClassVar[str] = "tiger"
    spellings: ClassVar[dict[str, str]] = {"maze": "The stem and the arm together, such as 2+1."}

    stem: int = setting(1, "Moves from the start to the junction.", low=1, high=1_000_000)
    arm: int = setting(1, "Moves from the junction to either end.", low=1, high=1_000_000)
    longest_stem: int | None = setting(
        None, "Draw each episode's stem from stem to this.", low=1, high=1_000_000
    )
    noise: float = setting(0.0, "Deviation of Gaussian noise on each channel.", low=0, high=100)
    distractors: float = setting(0.0, "The chance that a step shows a false cue.", low=0, high=1)
    layout: tuple[str, ...] = setting(
        (), "A row of a maze drawn with # . S W E and C. Repeat it for each row."
    )
    agent: str = setting(
        "feed_up",
        "A value rule of the thesis's agent, or event: our extension, for long mazes. "
        "phase sees only a phase map's spike.",
        choices=(*RULES, "event", "phase"),
    )
    steps: int = setting(20_000, "Steps to learn for, in all.", low=1, high=10**15)
    seed: int = setting(0, "Seeds the maze and the agent.", low=0, high=MAX_SEED)
    trace: str = setting("", "A CSV file to write, with one row a tick.")
    json: bool = setting(False, "Print the result as one JSON object.")
    thesis: ThesisConfig = setting(ThesisConfig(), "The thesis's agent's maps and values.")
    event: AgentConfig = setting(AgentConfig(), "The event-driven agent's settings.")
    phase: PhaseAgentConfig = setting(PhaseAgentConfig(), "The phase agent's map and values.")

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

    @property
    def defining(self) -> tuple[str, ...]:
        maze = ("stem", "arm", "longest_stem", "noise", "distractors", "layout")
        return (*maze, "agent", "seed", "thesis" if self.agent in RULES else self.agent)

    def node_names(self) -> list[str]:
        layers = {"event": len(LAYER_NAMES), "phase": 1}.get(self.agent, 2)
        return ["robot", *LAYER_NAMES[:layers], "policy"]

    def caveats(self) -> list[str]:
        slots, stem = self.thesis.sequences.length, self.longest_stem or self.stem
        needed = self.thesis.slots_needed(self.agent, stem, self.arm)
        if self.agent not in RULES or needed <= slots:
            return []
        return [
            f"This maze is longer than the agent can remember: its tape holds {slots} steps, and "
            f"{stem}+{self.arm} needs {needed}. Expect its turns to stay at chance, or choose the "
            "event agent."
        ]
