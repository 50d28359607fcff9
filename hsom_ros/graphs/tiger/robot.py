"""The robot in the maze, with any agent, and what a watcher sees of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hsom_ros.graphs.simulated_robot import SimulatedRobot
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.graphs.tiger.world import World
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
        answers: Mapping[str, int | None],
        outputs: Sequence[str],
    ) -> None:
        # The others compile the same kernels, so its wait for them starts once they can.
        super().__init__(
            config, answers, outputs, agent.prepare, layers=agent.layers, steps=config.steps
        )
        self.world, self.model = world, agent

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
