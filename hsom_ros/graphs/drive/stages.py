"""Turning the user's observations and rewards into the agent's ticks, with no ROS."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from gymnasium import spaces

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, brief
from hsom_ros.core.flags import EPISODE_END, FROZEN, RESET
from hsom_ros.graphs.agent_stages import ACTION_SIZE, agent_stages
from hsom_ros.graphs.drive.config import DriveConfig
from hsom_ros.graphs.start import Start
from hsom_ros.models.agent.agent import Agent
from hsom_ros.models.agent.step import CHECK, LARGEST
from hsom_ros.models.episodes import end_flags
from hsom_ros.runtime.lockstep_source import LockstepSource
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.stage import Stage

_MOST_WAITING = 100


def build_stages(config: DriveConfig, start: Start | None) -> list[Stage]:
    agent = _open_agent(config, start)
    return [RobotStage(agent, config), *agent_stages(agent)]


class _Observation(NamedTuple):
    row: Array | None  # A refused one keeps its place, so that the pairs after it stay true.
    received: float


class RobotStage(LockstepSource):
    """Stands for the user's robot in the graph. It calls `act` with each action to play,
    and starts no step while `objection` gives a reason.

    Topics do not keep order between them. So a simulator's observations and rewards are paired by
    their count, while a free robot's newest observation goes with all rewards since the last tick.
    """

    def __init__(self, agent: Agent, config: DriveConfig) -> None:
        super().__init__(
            "robot",
            {"action": ACTION_SIZE},
            ["input"],
            agent.prepare,
            rate=config.rate,
            resend=config.resend,
        )
        self.act: Callable[[int], None] = lambda action: None
        self.objection: Callable[[], str] = lambda: ""
        self.episodes = 0
        self.model, self._config, self.frozen = agent, config, config.frozen
        self._observations: deque[_Observation] = deque(maxlen=1 if config.rate else None)
        self._rewards: deque[tuple[float, int] | None] = deque()
        self._observed_at = -math.inf  # When the open tick's observation came.
        self._overran = False  # The robot has gone on without an action, though there is no rate.
        self._in_episode = self._in_flight = self._wanted = self._answered_early = False
        self._last_action = 0

    @property
    def stale(self) -> bool:
        if not self._observations:
            return bool(self._config.rate)
        return self._too_old(self._observations[-1].received)

    def observe(self, values: Sequence[float], received: float) -> None:
        """Take an observation that reached this process at that steady time."""
        row, channels = np.array(values, np.float64), self.model.observations.channels
        self._make_room(len(self._observations), "observations")
        if not self._config.rate:
            self._observations.append(_Observation(None, received))
        if row.size != channels:
            raise InputError(f"An observation has {row.size} numbers, not {channels}.")
        self.model.tick(row, 0.0, 0, CHECK)
        if not self._config.rate:
            self._observations.pop()
        self._observations.append(_Observation(row, received))

    def reward(self, values: Sequence[float]) -> None:
        self._make_room(len(self._rewards), "rewards")
        if len(values) not in (1, 3) or not all(abs(value) < LARGEST / 1e6 for value in values):
            if not self._config.rate:
                self._rewards.append(None)
            raise InputError(
                "A reward must be [reward] or [reward, terminated, truncated], all finite, not "
                f"{brief(list(values))}."
            )
        reward, flags = values[0], end_flags(*values[1:]) if len(values) == 3 else 0
        if self._config.rate and self._rewards:
            earlier, earlier_flags = self._rewards.pop() or (0.0, 0)
            reward, flags = reward + earlier, earlier_flags or flags
        self._rewards.append((reward, flags))

    def check_pace(self) -> None:
        """Raise InputError, and keep only the newest step, if a simulator has not waited."""
        if self._config.rate:
            return
        steps = zip(self._observations, self._rewards, strict=False)
        unanswered = [not (reward and reward[1]) for _, reward in steps]
        if self._answered_early and any(unanswered):
            unanswered[unanswered.index(True)] = False
        open_step = self._in_flight and self._in_episode and self._wanted
        if not any([open_step, *unanswered][:-1]):
            return
        for _ in unanswered[1:]:
            self._drop_step()
        self._overran, self._answered_early = True, False
        raise InputError(
            "A step came before the last had its action. Publish one observation and one reward "
            "for each action, or set rate for a robot that runs freely."
        )

    def resume(self) -> None:
        """Called on activation. What a robot said meanwhile is past, unless it is waiting."""
        if self._overran:
            self._wanted = self._in_episode = False
            self._drop_steps()

    def halt(self) -> None:
        """Send the safe action. The robot moves on meanwhile, so its episode is dropped."""
        safe, free = self._config.safe_action, self._runs_freely
        if safe is None and not free:
            return  # A simulator just waits.
        if safe is not None and (self._in_episode or self._wanted):
            self.act(safe)
            # A simulator takes it for the answer to the open step, or else to its next.
            self._answered_early = not (free or (self._in_flight and self._in_episode))
        self._in_episode = self._wanted = False

    def poll(self) -> Replies:
        barred, stale = bool(self.objection()), self.stale
        late = self._in_flight and self._too_old(self._observed_at)
        if stale or late or (barred and self._runs_freely):
            self.halt()
        if self._in_flight:
            return super().poll()
        if stale and not self._config.rate:
            self._drop_steps()
        due = not (barred or stale) and (self._config.rate or self._find_step())
        return super().poll() if due else []

    def open_tick(self, tick: int) -> Replies:
        observations = self._observations
        row, self._observed_at = observations[0] if self._config.rate else observations.popleft()
        reward, flags = (self._rewards and self._rewards.popleft()) or (0.0, 0)
        if not self._in_episode:
            reward, flags = 0.0, RESET | flags
        self._in_episode = not flags & EPISODE_END
        self._in_flight = self._wanted = True
        flags |= FROZEN if self.frozen else 0
        return [("input", Packet(self.run, tick, flags, time.time(), np.append(reward, row)))]  # type: ignore[arg-type]

    def close_tick(self, *answers: Packet) -> None:
        if self._too_old(self._observed_at):
            self.halt()
        self._in_flight = False
        if answers[0].flags & EPISODE_END:
            self.episodes += 1
        elif self._wanted:
            self._last_action = int(answers[0].values[0])
            self.act(self._last_action)
            self._overran &= bool(self._observations)  # With nothing newer, it may be waiting.

    def counts(self) -> dict[str, int]:
        return {**super().counts(), "episodes": self.episodes}

    @property
    def _runs_freely(self) -> bool:
        return bool(self._config.rate) or self._overran

    def _too_old(self, received: float) -> bool:
        """The step of a simulator that waits never grows old."""
        return self._runs_freely and time.monotonic() - received > self._config.stale_after

    def _find_step(self) -> bool:
        """Pass over a simulator's steps that the agent cannot take. Return whether one is left."""
        while self._observations and self._rewards:
            row, reward = self._observations[0].row, self._rewards[0]
            if row is not None and reward is not None and not self._answered_early:
                return True
            self._drop_step()
            if self._answered_early:  # An episode's last step takes no action.
                self._answered_early = bool(reward and reward[1])
            else:
                safe = self._config.safe_action  # The simulator waits for an answer.
                self.act(self._last_action if safe is None else safe)
        return False

    def _drop_step(self) -> None:
        self._observations.popleft()
        self._rewards.popleft()
        self._in_episode = False

    def _drop_steps(self) -> None:
        while self._observations and self._rewards:
            self._drop_step()

    def _make_room(self, waiting: int, name: str) -> None:
        if waiting >= _MOST_WAITING:
            raise InputError(
                f"{waiting} {name} are waiting. Publish one observation and one reward for each "
                "action, or set rate for a robot that runs freely."
            )


def _open_agent(config: DriveConfig, start: Start | None) -> Agent:
    if start:
        path, agent = start.path, start.load()
        if type(agent) is not Agent:
            raise InputError(f"{path} holds a {type(agent).__name__}, not an Agent.")
        agent.in_episode = False
        sizes = {"channels": agent.observations.channels, "actions": agent.actions.count}
        for name, size in sizes.items():
            if getattr(config, name) not in (None, size):
                raise InputError(f"{path} has {size} {name}, not {getattr(config, name)}.")
    elif config.frozen:
        raise InputError("frozen needs a model that has learned.")
    elif config.channels and config.actions:
        numbers = spaces.Box(-np.inf, np.inf, (config.channels,), np.float64)
        agent = Agent(numbers, spaces.Discrete(config.actions), config.seed, config.event)
    else:
        raise InputError("Give channels and actions, or the model file of a trained agent.")
    if (config.safe_action or 0) >= agent.actions.count:
        raise InputError(f"safe_action must be below {agent.actions.count}, the number of actions.")
    return agent
