"""The tiger T-maze: a cue at the start says which way to turn at the far end."""

import numbers
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief
from hsom_ros.common.inputs import whole_number
from hsom_ros.envs.checks import checked_render_mode, one_of_four
from hsom_ros.envs.maze_layout import MAX_CELLS, MOVES, drawn_layout, t_layout

_WEST, _EAST = 0, 1


class TigerMaze(gymnasium.Env[Array, int]):
    """A stem of `stem` moves, then an arm of `arm` moves to each side.

    Actions: north, east, south, west. The stem runs south. A move into a wall does nothing.
    Observation: six bits. The way is open north, east, south, west; the goal is west; it is east.
        The last two show only in the start cell.
    Start: the top of the stem, with the goal on a random side.
    Reward: 1 at the end of the goal's arm, and nothing else.
    Episode end: the end of either arm, where `info["correct"]` tells which. No time limit.
    Arguments: with `longest_stem`, each episode's stem is drawn from `stem` to that. `noise` is the
        deviation of Gaussian noise on every channel. `distractors` is the chance that a step away
        from the cue's cell shows a random cue. `layout` is a drawing to use in place of the T: see
        `drawn_layout`.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        stem: int = 1,
        arm: int = 1,
        render_mode: str | None = None,
        *,
        longest_stem: int | None = None,
        noise: float = 0.0,
        distractors: float = 0.0,
        layout: str | Sequence[str] | None = None,
    ) -> None:
        self.stem = whole_number("stem", stem, 1, MAX_CELLS)
        self.arm = whole_number("arm", arm, 1, MAX_CELLS)
        longest = self.stem if longest_stem is None else longest_stem
        self.longest_stem = whole_number("longest_stem", longest, self.stem, MAX_CELLS)
        self.noise = _up_to("noise", noise, 100)
        self.distractors = _up_to("distractors", distractors, 1)
        if layout is not None and (self.longest_stem, self.arm) != (1, 1):
            raise InputError("Give either a layout, or the lengths of a T.")
        self.layout = t_layout(self.longest_stem, arm) if layout is None else drawn_layout(layout)
        self.render_mode = checked_render_mode(render_mode, "ansi")
        self.action_space: spaces.Space[Any] = spaces.Discrete(len(MOVES))
        self.observation_space: spaces.Space[Any] = (
            spaces.Box(-np.inf, np.inf, (6,)) if self.noise else spaces.MultiBinary(6)
        )
        self.position = self.layout.start
        self._goal = _WEST

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self._goal = _WEST if self.np_random.random() < 0.5 else _EAST
        if self.longest_stem > self.stem:
            stem = int(self.np_random.integers(self.stem, self.longest_stem + 1))
            self.layout = t_layout(stem, self.arm)
        self.position = self.layout.start
        return self._observe(), {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        (x, y), (across, down) = self.position, MOVES[one_of_four(action)]
        if self.layout.is_open(x + across, y + down):
            self.position = (x + across, y + down)
        if self.position not in self.layout.ends:
            return self._observe(), 0.0, False, False, {}
        correct = self.position == self.layout.ends[self._goal]
        return self._observe(), float(correct), True, False, {"correct": correct}

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        layout = self.layout
        marks = {layout.ends[self._goal]: "G", self.position: "R"}
        return "\n".join(
            "".join(marks.get((x, y), "." if layout.is_open(x, y) else "#") for x in layout.columns)
            for y in layout.rows
        )

    def _observe(self) -> Array:
        x, y = self.position
        cue = self._goal if self.position == self.layout.cue else None
        if cue is None and self.distractors and self.np_random.random() < self.distractors:
            cue = _WEST if self.np_random.random() < 0.5 else _EAST
        ways = [self.layout.is_open(x + across, y + down) for across, down in MOVES]
        bits = np.array([*ways, cue == _WEST, cue == _EAST], np.int8)
        if not self.noise:
            return bits
        return (bits + self.noise * self.np_random.standard_normal(6)).astype(np.float32)


def _up_to(name: str, value: Any, most: float) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= most:
        raise InputError(f"{name} must be a number from 0 to {most}, not {brief(value)}.")
    return float(value)
