"""The node of a simulated robot, which also draws it for RViz."""

import time
from typing import Any

from visualization_msgs.msg import MarkerArray

from hsom_ros.graphs.simulated_robot import SimulatedRobot
from hsom_ros.graphs.simulation_config import SimulationConfig
from hsom_ros.ros.markers import LIFETIME_SECONDS, MarkerEncoder
from hsom_ros.ros.stage_node import StageNode
from hsom_ros.runtime.stage import Stage
from hsom_ros.views.scenes import caption, map_shapes

FRAME_RATE = 20
_SECONDS_FOR_RVIZ_TO_OPEN = 15.0


class RobotNode(StageNode):
    stage: SimulatedRobot
    config: SimulationConfig

    def setup(self) -> None:
        super().setup()
        self._markers: Any = self.add_publisher(MarkerArray, "markers", 1)
        self._encoder = MarkerEncoder()
        self._drawn_tick, self._drawn_at = -1, 0.0
        self._awaited_until = time.monotonic() + self.config.rviz * _SECONDS_FOR_RVIZ_TO_OPEN
        self.add_timer(1 / FRAME_RATE, self._draw)

    def _draw(self) -> None:
        robot, now = self.stage, time.monotonic()
        if not self._markers.get_subscription_count():
            if now >= self._awaited_until:
                robot.set_viewers(False)
            return
        robot.set_viewers(True)
        self._awaited_until = now
        if robot.next_tick != self._drawn_tick or now - self._drawn_at > LIFETIME_SECONDS / 3:
            self._drawn_tick, self._drawn_at = robot.next_tick, now
            shapes = [caption(robot.summary()), *robot.world_shapes(), *map_shapes(robot.activity)]
            self._markers.publish(self._encoder.encode(shapes))


def node_class(stage: Stage) -> type[StageNode]:
    return RobotNode if isinstance(stage, SimulatedRobot) else StageNode
