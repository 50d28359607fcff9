"""A run of learning that can be stopped, checkpointed and resumed."""

import math
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import gymnasium

from hsom_ros.common.errors import InputError
from hsom_ros.common.progress import Progress
from hsom_ros.models.agent.agent import Agent, load_agent
from hsom_ros.models.agent.curve import Curve
from hsom_ros.storage.checkpoint_store import model_file_at
from hsom_ros.storage.checkpoints import Checkpoints
from hsom_ros.storage.model_file import read_model, write_model

RUN = "training"  # In a checkpoint's description.
_LEG_STEPS = 1000
_SHOW_SECONDS = 1.0
_STOP_SECONDS = 2.0


class _LegEnded(Exception):
    pass


class TrainingSession:
    """Learns in legs: whole episodes, of at least 1,000 steps together.

    An environment's state cannot be saved. But each leg seeds it anew from the agent's count of
    steps, so a run that is resumed between two legs equals an unbroken one.
    """

    def __init__(self, env_id: str, options: tuple[str, ...], agent: Agent, curve: Curve) -> None:
        self.env_id, self.options, self.agent, self.curve = env_id, options, agent, curve

    def save(self, path: Path) -> None:
        """Write the agent's own model file, with the run's progress added to its description."""
        run = {"env": self.env_id, "options": self.options, "curve": self.curve.describe()}
        saved = self.agent.to_file()
        saved.description[RUN] = run
        write_model(path, saved)

    @classmethod
    def resume(cls, checkpoints: Path) -> "TrainingSession":
        path = model_file_at(checkpoints)
        agent = load_agent(path)
        try:
            run = read_model(path).description[RUN]
            curve = Curve.from_description(run["curve"])
            return cls(str(run["env"]), tuple(map(str, run["options"])), agent, curve)
        except (ArithmeticError, LookupError, TypeError, ValueError):
            raise InputError(f"{path} is not from hsom train. Give it as --model.") from None

    def learn(
        self, env: gymnasium.Env[Any, Any], checkpoints: Checkpoints, stops: list[int]
    ) -> None:
        """Learn to the run's end, or until `stops` holds a signal.

        Checkpoints and stops wait for the end of a leg, but not for long.
        """
        agent, curve = self.agent, self.curve
        stop_at, show_at = math.inf, 0.0

        def on_step(reward: float, info: dict[str, Any]) -> None:
            nonlocal stop_at, show_at
            curve.record(reward, not agent.in_episode)
            now = time.monotonic()
            if now > show_at or curve.steps % _LEG_STEPS == 0 or curve.finished:
                show_at, mean = now + _SHOW_SECONDS, curve.recent_return()
                progress.show(curve.steps, "" if mean is None else f"mean return {mean:.4g}")
            if stops:
                stop_at = min(stop_at, now + _STOP_SECONDS)
            if now > stop_at or (curve.steps >= leg_ends and not agent.in_episode):
                raise _LegEnded
            if now > late_at:
                checkpoints.save_if_due()

        with closing(Progress(curve.length, "steps")) as progress:
            while not (curve.finished or stops):
                checkpoints.save_if_due()
                leg_ends = curve.steps + _LEG_STEPS
                late_at = time.monotonic() + max(checkpoints.every, _STOP_SECONDS)
                with suppress(_LegEnded):
                    agent.learn(env, curve.length - curve.steps, on_step)
