"""The maze and the event-driven agent as stages."""

import time

import numpy as np

from hsom_ros.core.flags import EPISODE_END, RESET
from hsom_ros.graphs.agent_stages import agent_stages
from hsom_ros.graphs.start import Start
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.graphs.tiger.robot import MazeRobot
from hsom_ros.graphs.tiger.world import STATE_PATHS, World
from hsom_ros.models.agent.agent import Agent, end_flags
from hsom_ros.models.phase.agent import PhaseAgent
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.simulator_state import SimulatorState
from hsom_ros.runtime.stage import Stage


def event_stages(config: TigerConfig, start: Start | None) -> list[Stage]:
    world, agent = World(config, start, pause=0), start.load() if start else None
    if agent is None:
        shared = world.maze.observation_space, world.maze.action_space, config.seed
        phase = config.agent == "phase"
        agent = PhaseAgent(*shared, config.phase) if phase else Agent(*shared, config.event)
    return [_Robot(config, world, agent), *agent_stages(agent)]


class _Robot(MazeRobot):
    """Plays the maze exactly as `Agent.learn` does."""

    def __init__(self, config: TigerConfig, world: World, agent: Agent) -> None:
        super().__init__(config, world, agent, {"action": 1 + len(agent.layers)}, ["input"])
        self._flags = EPISODE_END
        self._answer: list[int] = []  # Played as the next tick opens, so a longer run can go on.
        self.simulator_state = SimulatorState(self, "_flags", "_answer", *STATE_PATHS)

    @property
    def finished(self) -> bool:
        return self.steps_done >= self._steps and not self.waiting_for()

    def open_tick(self, tick: int) -> Replies:
        maze, agent = self.world.maze, self.model
        if self._flags & EPISODE_END:
            observation = maze.reset(seed=None if self._answer else agent.seed)[0]
            reward, self._flags = 0.0, RESET
        else:
            place, (action, *spikes) = maze.position, self._answer
            observation, reward, terminated, truncated, info = maze.step(action)
            self._flags = end_flags(terminated, truncated)
            self.world.log.record(place, [*spikes, action], reward, info.get("correct"))
        values = np.concatenate(([reward], agent.observations.read(observation)))
        return [("input", Packet(self.run, tick, self._flags, time.time(), values))]

    def play(self, *answers: Packet) -> None:
        self._answer = answers[0].values.astype(int).tolist()
