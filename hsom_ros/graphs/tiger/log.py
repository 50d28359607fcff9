"""What the simulated robot tells the user: progress, the trace and the result."""

import json

from hsom_ros.common.progress import Progress
from hsom_ros.envs.maze_score import RECENT_EPISODES, MazeScore
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.graphs.trace import Trace

_SHOW_EVERY = 50


class MazeLog:
    """Follows one run. `shortest` is the steps of a perfect episode, with any pause after it."""

    def __init__(self, config: TigerConfig, shortest: int, resumed: bool) -> None:
        self._config, layers = config, config.node_names()[1:-1]
        self.score = MazeScore(shortest)
        self.trace = Trace(
            config.trace, ["tick", "x", "y", *layers, "action", "reward"], resumed=resumed
        )
        self._progress: Progress | None = None

    def record(
        self, place: tuple[int, int], answer: list[int], reward: float, correct: bool | None
    ) -> None:
        """Note a tick: where it began, the layers' spikes and then the action, and what came."""
        score = self.score
        if self.trace.wanted:
            self.trace.write([score.steps, *place, *answer, f"{reward:g}"])
        score.record(correct)
        if score.steps % _SHOW_EVERY == 0 or score.steps == self._config.steps:
            self._progress = self._progress or Progress(self._config.steps, "steps")
            self._progress.show(score.steps, f"{score.correct:.0%} right turns")

    def close(self) -> None:
        if self._progress:
            self._progress.close()
        self.trace.close()
        if self.score.steps >= self._config.steps:
            print(self._as_json() if self._config.json else self._in_words(), flush=True)

    def _as_json(self) -> str:
        asked = ("stem", "arm", "agent", "seed")
        found = ("steps", "episodes", "correct", "steps_per_reward", "solved", "learned_at")
        return json.dumps(
            {
                **{name: getattr(self._config, name) for name in asked},
                **{name: getattr(self.score, name) for name in found},
                "caveats": self._config.caveats(),
            }
        )

    def _in_words(self) -> str:
        config, score = self._config, self.score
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
