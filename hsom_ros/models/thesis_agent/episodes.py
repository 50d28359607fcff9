"""Episodes as the thesis plays them, and the frames that its lower map takes."""

from typing import Any

import gymnasium
import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.missing import unmasked
from hsom_ros.core.flags import EPISODE_END, NO_ACTION, QUIET, RESET
from hsom_ros.models.episodes import Episodes, OnStep

BLANK_STEPS = 4


def frame_of(reward: Any, action: int, actions: int, sensed: Array, flags: int) -> Array:
    """Return a step's reward, its one-hot action, and what was `sensed` when that was chosen."""
    frame = np.zeros(1 + actions + sensed.size)
    if not flags & (RESET | QUIET):  # No step led to such a tick.
        frame[0], frame[1 + action], frame[1 + actions :] = reward, 1, sensed
    return frame


class PausedEpisodes(Episodes):
    """Blank steps follow each episode and clear the tape, in place of a RESET. They count."""

    def __init__(
        self, env: gymnasium.Env[Any, Any], seed: int, steps: int, on_step: OnStep | None = None
    ) -> None:
        super().__init__(env, _flat, int, seed, steps, on_step)
        self._blanks_left, self.finished = 0, not steps

    def advance(self, action: int) -> None:
        self.move(action)
        self._count_step()
        self.finished = not self._steps_left

    def move(self, action: int) -> None:
        if not self._blanks_left:
            super().move(action)
            if self.flags & EPISODE_END:
                self._blanks_left, self.flags = BLANK_STEPS, EPISODE_END | NO_ACTION
            return
        self._blanks_left -= 1
        self.reward, self.info, self.flags = 0.0, {}, QUIET | NO_ACTION
        if not self._blanks_left:
            self._reset(None)

    def _reset(self, seed: int | None) -> None:
        super()._reset(seed)
        self.flags = QUIET


def _flat(observation: Any) -> Array:
    return np.array(unmasked(observation), np.float64).ravel()
