"""An environment's episodes, as the ticks that the agent takes."""

from typing import Any

import gymnasium
import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.missing import unmasked
from hsom_ros.core.flags import EPISODE_END, NO_ACTION, QUIET

BLANK_STEPS = 4


class Episodes:
    """Holds the open tick: `frame`, `observation` and `flags`.

    A frame is the last step's reward, its one-hot action, and the observation in which that was
    chosen. Blank steps follow each episode and clear the tape; they count as steps.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], seed: int | None) -> None:
        self._env = env
        self._actions = gymnasium.spaces.flatdim(env.action_space)
        self._blanks_left = 0
        self.observation = self._flat(env.reset(seed=seed)[0])
        self.frame = np.zeros(1 + self._actions + self.observation.size)
        self.flags = QUIET

    def advance(self, action: int) -> tuple[float, dict[str, Any]]:
        """Take one step, and return its reward and the environment's info."""
        if self._blanks_left:
            self._blanks_left -= 1
            self.frame = np.zeros(self.frame.size)
            self.flags = QUIET | NO_ACTION if self._blanks_left else QUIET
            if not self._blanks_left:
                self.observation = self._flat(self._env.reset()[0])
            return 0.0, {}
        observation, reward, terminated, truncated, info = self._env.step(action)
        self.frame = frame = np.zeros(self.frame.size)
        frame[0], frame[1 + action], frame[1 + self._actions :] = reward, 1, self.observation
        self.observation = self._flat(observation)
        self.flags = 0
        if terminated or truncated:
            self._blanks_left = BLANK_STEPS
            self.flags = EPISODE_END | NO_ACTION
        return float(reward), info

    def _flat(self, observation: Any) -> Array:
        return np.array(unmasked(observation), np.float64).ravel()
