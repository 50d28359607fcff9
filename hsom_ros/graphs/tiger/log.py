"""What the simulated robot tells the user: progress, the trace and the result."""

import json
from pathlib import Path
from typing import TextIO

from hsom_ros.envs.maze_score import RECENT_EPISODES, MazeScore
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.progress import Progress

_SHOW_EVERY = 50


class MazeLog:
    """Follows one run. `shortest` is the steps of a perfect episode, with any pause after it."""

    def __init__(self, config: TigerConfig, layers: list[str], shortest: int) -> None:
        self._config, self._layers = config, layers
        self._score = MazeScore(shortest)
        self._trace: TextIO | None = None
        self._progress: Progress | None = None

    def open(self) -> None:
        if self._config.trace:
            self._trace = Path(self._config.trace).open("w", newline="")  # noqa: SIM115
            print("tick,x,y", *self._layers, "action,reward", sep=",", file=self._trace)
        self._progress = Progress(self._config.steps, "steps")

    def record(
        self, place: tuple[int, int], answer: list[int], reward: float, correct: bool | None
    ) -> None:
        """Note a tick: where it began, the layers' spikes and then the action, and what came."""
        score = self._score
        if self._trace:
            print(score.steps, *place, *answer, f"{reward:g}", sep=",", file=self._trace)
        score.record(correct)
        if self._progress and (score.steps % _SHOW_EVERY == 0 or score.steps == self._config.steps):
            self._progress.show(score.steps, f"{score.correct:.0%} right turns")

    def close(self) -> None:
        if self._progress:
            self._progress.close()
        if self._trace:
            self._trace.close()
        if self._score.steps == self._config.steps:
            print(self._as_json() if self._config.json else self._in_words(), flush=True)

    def _as_json(self) -> str:
        asked = ("stem", "arm", "agent", "seed", "steps")
        found = ("episodes", "correct", "steps_per_reward", "solved", "learned_at")
        return json.dumps(
            {
                **{name: getattr(self._config, name) for name in asked},
                **{name: getattr(self._score, name) for name in found},
                "caveats": self._config.caveats(),
            }
        )

    def _in_words(self) -> str:
        config, score = self._config, self._score
        shape = "drawn" if config.layout else f"{config.stem}+{config.arm}"
        maze = f"the {shape} maze in {score.steps:,} steps"
        if score.steps < score.recent_steps:
            lines = [f"The {config.agent} agent tried {maze}, too few to judge it."]
        else:
            verdict = "solved" if score.solved else "did not solve"
            lines = [f"The {config.agent} agent {verdict} {maze}."]
        if score.episodes:
            lines.append(
                f"It turned the right way in {score.correct:.0%} of its last "
                f"{min(score.episodes, RECENT_EPISODES)} episodes; chance is 50%."
            )
        else:
            lines.append("It never reached the end of an arm.")
        if score.steps_per_reward:
            lines.append(
                f"A reward took {score.steps_per_reward:.1f} steps; the fewest is {score.shortest}."
            )
        return "\n".join([*lines, *config.caveats()])
