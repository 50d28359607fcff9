"""The robot in the maze, with any agent, and what a watcher sees of it."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from hsom_ros.core.flags import RESET
from hsom_ros.graphs.simulated_robot import SimulatedRobot
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.graphs.tiger.world import STATE_PATHS, World
from hsom_ros.models.agent.agent import Agent
from hsom_ros.models.episodes import Episodes
from hsom_ros.models.thesis_agent.agent import ThesisAgent
from hsom_ros.models.thesis_agent.episodes import PausedEpisodes, frame_of
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.simulator_state import SimulatorState
from hsom_ros.views import terminal
from hsom_ros.views.maze_window import describe_place, maze_window
from hsom_ros.views.scenes import maze_shapes
from hsom_ros.views.shapes import MarkerShape

_TERMINAL_COLUMNS, _TERMINAL_ROWS = 33, 11


class MazeRobot(SimulatedRobot):
    scene_rate = 5.0

    def __init__(
        self,
        config: TigerConfig,
        world: World,
        agent: Any,
        episodes: Episodes,
        outputs: Sequence[str],
    ) -> None:
        answers = {"action": 1 + len(agent.layers)}
        # The others compile the same kernels, so its wait for them starts once they can.
        super().__init__(
            config, answers, outputs, agent.prepare, layers=agent.layers, steps=config.steps
        )
        self.world, self.model, self.episodes = world, agent, episodes

    @property
    def finished(self) -> bool:
        return self.steps_done >= self._steps and not self.waiting_for()

    def move(self, action: int, *spikes: int) -> None:
        place, episodes = self.world.maze.position, self.episodes
        episodes.move(action)
        if not episodes.flags & RESET:
            correct = episodes.info.get("correct")
            self.world.log.record(place, [*spikes, action], episodes.reward, correct)

    @property
    def steps_done(self) -> int:
        return self.world.log.score.steps

    def summary(self) -> list[tuple[str, str]]:
        score = self.world.log.score
        return [
            *super().summary(),
            ("turns", f"{score.correct:.0%} right" if score.episodes else "none yet"),
        ]

    def world_shapes(self) -> Iterable[MarkerShape]:
        return maze_shapes(self.world.state)

    def show_in_terminal(self) -> None:
        maze = self.world.state
        cells = maze_window(maze, _TERMINAL_COLUMNS, _TERMINAL_ROWS)
        place, activity = describe_place(maze, cells), self.activity.take_facts()
        terminal.show("maze", cells=cells, place=place, summary=self.summary(), activity=activity)

    def close(self) -> None:
        self.world.log.close()


class EventRobot(MazeRobot):
    """Publishes the reward and the observation, as `agent_stages` takes them."""

    def __init__(self, config: TigerConfig, world: World, agent: Agent) -> None:
        episodes = Episodes(world.maze, agent.observations.read, int, agent.seed, config.steps)
        super().__init__(config, world, agent, episodes, ["input"])
        self._answer: list[int] = []  # Played as the next tick opens, so a longer run can go on.
        self.simulator_state = SimulatorState(self, "episodes.flags", "_answer", *STATE_PATHS)

    def open_tick(self, tick: int) -> Replies:
        if self._answer:
            self.move(*self._answer)
        values = np.concatenate(([self.episodes.reward], self.episodes.observation))
        return [("input", Packet(self.run, tick, self.episodes.flags, time.time(), values))]

    def play(self, *answers: Packet) -> None:
        self._answer = answers[0].values.astype(int).tolist()


class ThesisRobot(MazeRobot):
    """Publishes the last step's frame, and the present observation."""

    def __init__(self, config: TigerConfig, world: World, agent: ThesisAgent) -> None:
        episodes = PausedEpisodes(world.maze, config.seed, config.steps)
        super().__init__(config, world, agent, episodes, ["input", "observation"])
        self.frame = np.zeros(agent.layers[0].n_inputs)
        open_tick = (f"episodes.{name}" for name in ("observation", "flags", "_blanks_left"))
        self.simulator_state = SimulatorState(self, "frame", *open_tick, *STATE_PATHS)

    def open_tick(self, tick: int) -> Replies:
        frame = Packet(self.run, tick, self.episodes.flags, time.time(), self.frame)
        return [("input", frame), ("observation", frame.with_values(self.episodes.observation))]

    def play(self, *answers: Packet) -> None:
        episodes, answer = self.episodes, answers[0].values.astype(int).tolist()
        sensed, actions = episodes.observation, self.model.n_actions
        self.move(*answer)
        self.frame = frame_of(episodes.reward, answer[0], actions, sensed, episodes.flags)
