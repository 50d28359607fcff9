"""The maze and the event-driven agent as stages."""

from typing import Any

from hsom_ros.chain.packet import Packet, Replies
from hsom_ros.chain.stage import Stage
from hsom_ros.graphs.agent_stages import EnvironmentDriver, agent_stages
from hsom_ros.graphs.tiger.config import TigerConfig
from hsom_ros.graphs.tiger.log import MazeLog
from hsom_ros.models.agent.agent import Agent
from hsom_ros.models.phase.agent import PhaseAgent


def event_stages(config: TigerConfig) -> list[Stage]:
    robot = _Robot(config)
    return [robot, *agent_stages(robot.agent)]


class _Robot(EnvironmentDriver):
    def __init__(self, config: TigerConfig) -> None:
        self._maze = maze = config.new_maze()
        shared = maze.observation_space, maze.action_space, config.seed
        phase = config.agent == "phase"
        self.agent = PhaseAgent(*shared, config.phase) if phase else Agent(*shared, config.event)
        self._log = MazeLog(config, config.node_names()[1:-1], maze.layout.shortest)
        pace: dict[str, Any] = {"steps": config.steps, "rate": config.rate, "resend": config.resend}
        super().__init__(maze, self.agent, self._record, **pace)

    def open_tick(self, tick: int) -> Replies:
        if tick == 0:
            self._log.open()
        return super().open_tick(tick)

    def close_tick(self, *answers: Packet) -> None:
        self._place = self._maze.position
        super().close_tick(*answers)

    def close(self) -> None:
        self._log.close()

    def _record(self, action: int, spikes: list[int], reward: float, info: dict[str, Any]) -> None:
        self._log.record(self._place, [*spikes, action], reward, info.get("correct"))
