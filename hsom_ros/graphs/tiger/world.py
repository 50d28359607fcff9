"""What the simulated robot needs with any agent: the maze, its log, and their state."""

from hsom_ros.envs.maze_layout import t_layout
from hsom_ros.envs.tiger_maze import TigerMaze
from hsom_ros.graphs.start import Start, is_resumed
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.graphs.tiger.log import MazeLog
from hsom_ros.views.maze_window import MazeState

_MAZE = ("stem", "maze.position", "maze._goal", "maze.np_random", "log.trace.mark")
_SCORE = ("steps", "episodes", "learned_at", "_last_episodes", "_recent_turns")
STATE_PATHS = (
    *(f"world.{path}" for path in _MAZE),
    *(f"world.log.score.{name}" for name in _SCORE),
)


class World:
    """`pause` is the steps that the agent takes between two episodes."""

    def __init__(self, config: TigerConfig, start: Start | None, pause: int) -> None:
        self.maze = TigerMaze(
            config.stem,
            config.arm,
            longest_stem=config.longest_stem,
            noise=config.noise,
            distractors=config.distractors,
            layout=config.layout or None,
        )
        self.log = MazeLog(config, self.maze.layout.shortest + pause, is_resumed(start))
        self._varies = self.maze.longest_stem > self.maze.stem

    @property
    def state(self) -> MazeState:
        maze = self.maze
        return MazeState(maze.layout, maze.position, maze.layout.ends[maze._goal])

    @property
    def stem(self) -> int:
        """The length of this episode's stem."""
        return self.maze.layout.ends[0][1]

    @stem.setter
    def stem(self, stem: int) -> None:
        if self._varies:
            self.maze.layout = t_layout(stem, self.maze.arm)
