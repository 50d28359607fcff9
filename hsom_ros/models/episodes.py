"""The one loop in which agents play, and a Gymnasium environment as its ticks."""

from collections.abc import Callable
from typing import Any, Protocol

import gymnasium

from hsom_ros.common.arrays import Array
from hsom_ros.common.inputs import whole_number
from hsom_ros.core.flags import EPISODE_END, RESET, TRUNCATED

OnStep = Callable[[float, dict[str, Any]], object]


class TickAgent(Protocol):
    def tick(self, observation: Array, reward: Any, flags: int) -> int:
        """Take what the last action led to, and return the next one's index."""

    def prepare(self) -> None:
        """Compile now, so that the first tick does not wait."""


class TickEnvironment(Protocol):
    """Holds the open tick. An episode's first has the flag RESET, and its last `end_flags`."""

    observation: Array
    reward: Any
    flags: int
    finished: bool

    def advance(self, action: int) -> None:
        """Take the agent's answer to the open tick, and open the next."""


def play(agent: TickAgent, environment: TickEnvironment) -> None:
    tick, advance = agent.tick, environment.advance
    while not environment.finished:
        advance(tick(environment.observation, environment.reward, environment.flags))


def end_flags(terminated: Any, truncated: Any) -> int:
    """Return the flags of a step that Gymnasium reported so."""
    return EPISODE_END if terminated else EPISODE_END | TRUNCATED if truncated else 0


class Episodes:
    """`steps` steps of `env`, which `read` turns into rows and `write` gives its actions.

    `returns` has the return of each episode that ended. `on_step` gets each step's reward and info.
    """

    reward: Any
    flags: int
    info: dict[str, Any]

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        read: Callable[[Any], Array],
        write: Callable[[int], Any],
        seed: int,
        steps: int,
        on_step: OnStep | None = None,
    ) -> None:
        self._env, self._read, self._write, self._on_step = env, read, write, on_step
        self._steps_left = whole_number("steps", steps, 0, 10**15)
        self.finished, self._total = False, 0.0
        self.returns: list[float] = []
        self._reset(seed)

    def advance(self, action: int) -> None:
        # A step counts once the agent has taken its outcome, so `on_step` may save or stop it.
        if not self.flags & RESET:
            self._count_step()
        self.finished = not self._steps_left
        if not self.finished:
            self.move(action)

    def move(self, action: int) -> None:
        """Play `action` or, after an episode's last tick, begin the next episode."""
        if self.flags & EPISODE_END:
            self._reset(None)
            return
        seen, self.reward, terminated, truncated, self.info = self._env.step(self._write(action))
        self.observation, self.flags = self._read(seen), end_flags(terminated, truncated)

    def _reset(self, seed: int | None) -> None:
        self.observation = self._read(self._env.reset(seed=seed)[0])
        self.reward, self.info, self.flags = 0.0, {}, RESET

    def _count_step(self) -> None:
        self._steps_left -= 1
        self._total += float(self.reward)
        if self.flags & EPISODE_END:
            self.returns.append(self._total)
            self._total = 0.0
        if self._on_step:
            self._on_step(float(self.reward), self.info)
