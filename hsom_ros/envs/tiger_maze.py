"""The tiger T-maze: a cue at the start says which way to turn at the far end."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hsom_ros.core.arrays import Array
from hsom_ros.core.errors import InputError, brief
from hsom_ros.core.inputs import whole_number

MAX_CELLS = 1_000_000
_MOVES = ((0, -1), (1, 0), (0, 1), (-1, 0))
_WEST, _EAST = -1, 1


class TigerMaze(gymnasium.Env[Array, int]):
    """A stem of `stem` moves, then an arm of `arm` moves to each side.

    Actions: north, east, south, west. The stem runs south. A move into a wall does nothing.
    Observation: six bits. The way is open north, east, south, west; the goal is west; it is east.
        The last two show only in the start cell.
    Start: the top of the stem, with the goal on a random side.
    Reward: 1 at the end of the goal's arm, and nothing else.
    Episode end: the end of either arm, where `info["correct"]` tells which. No time limit.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(self, stem: int = 1, arm: int = 1, render_mode: str | None = None) -> None:
        self.stem = whole_number("stem", stem, 1, MAX_CELLS)
        self.arm = whole_number("arm", arm, 1, MAX_CELLS)
        self.render_mode = render_mode
        self.action_space: spaces.Space[Any] = spaces.Discrete(len(_MOVES))
        self.observation_space = spaces.MultiBinary(6)
        self.position = (0, 0)
        self._goal = _WEST

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.position = (0, 0)
        self._goal = _WEST if self.np_random.random() < 0.5 else _EAST
        return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not 0 <= action < len(_MOVES):
            raise InputError(f"An action is 0, 1, 2 or 3, not {brief(action)}.")
        (x, y), (across, down) = self.position, _MOVES[action]
        if self._is_open(x + across, y + down):
            self.position = (x + across, y + down)
        if abs(self.position[0]) < self.arm:
            return self._observe(), 0.0, False, False, {}
        correct = self.position[0] == self._goal * self.arm
        return self._observe(), float(correct), True, False, {"correct": correct}

    def render(self) -> Any:
        marks = {(self._goal * self.arm, self.stem): "G", self.position: "R"}
        return "\n".join(
            "".join(
                marks.get((x, y), "." if self._is_open(x, y) else "#")
                for x in range(-self.arm, self.arm + 1)
            )
            for y in range(self.stem + 1)
        )

    def _is_open(self, x: int, y: int) -> bool:
        return abs(x) <= self.arm if y == self.stem else x == 0 and 0 <= y < self.stem

    def _observe(self) -> Array:
        x, y = self.position
        cue = self._goal if y == 0 else 0
        ways = [self._is_open(x + across, y + down) for across, down in _MOVES]
        return np.array([*ways, cue == _WEST, cue == _EAST], np.int8)
