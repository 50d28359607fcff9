"""The node between the user's robot and the agent."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Float64MultiArray, Int32

from hsom_ros.common.errors import InputError
from hsom_ros.graphs.drive.config import DriveConfig
from hsom_ros.graphs.drive.stages import RobotStage
from hsom_ros.graphs.graph import Graph
from hsom_ros.ros.ages import add_timed_subscription
from hsom_ros.ros.codec import QUEUE_DEPTH
from hsom_ros.ros.managed import Health, await_delivery
from hsom_ros.ros.sole_publisher import SolePublisher
from hsom_ros.ros.stage_node import StageNode
from hsom_ros.runtime.stage import Stage

OBSERVATION, REWARD, ACTION = "robot/observation", "robot/reward", "robot/action"
_QUIET_AFTER = 5.0


class DriveNode(StageNode):
    config: DriveConfig

    def __init__(self, stage: RobotStage, graph: Graph, **options: Any) -> None:
        super().__init__(stage, graph, **options)
        self._link, self._free = stage, bool(self.config.rate)
        self._heard_at = -math.inf
        stage.act, stage.objection = self._act, self._objection

    def setup(self) -> None:
        super().setup()
        self._action = SolePublisher(self, Int32, ACTION, QUEUE_DEPTH)
        # Best effort hears any publisher, but a simulator's steps must not be lost.
        qos = qos_profile_sensor_data if self._free else QUEUE_DEPTH
        # A simulator says each step only once, so it is heard while inactive too.
        kind, gate = Float64MultiArray, {"always": not self._free}
        add_timed_subscription(self, kind, OBSERVATION, self._observe, qos, **gate)
        self.add_subscription(kind, REWARD, self._reward, QUEUE_DEPTH, **gate)

    def on_transition(self) -> None:
        super().on_transition()
        if self.active:
            self._link.resume()

    def health(self) -> Health:
        level, message, values = super().health()
        objection = self._objection()
        if self._action.contested:
            return Health(DiagnosticStatus.ERROR, f"Holding. {objection}", values)
        if level != DiagnosticStatus.OK:
            return Health(level, message, values)
        quiet = time.monotonic() - self._heard_at > _QUIET_AFTER
        if objection and not quiet:
            return Health(DiagnosticStatus.WARN, objection, values)
        if self._link.stale or quiet or not values["ticks"]:
            topics = OBSERVATION if self._free else f"{OBSERVATION} and {REWARD}"
            return Health(DiagnosticStatus.WARN, f"Waiting for {topics}.", values)
        return Health(level, message, values)

    def halt(self) -> None:
        if self.active:
            self._link.halt()
            await_delivery(self._action.publisher)

    def _objection(self) -> str:
        if objection := self._action.objection():
            return objection
        # A simulator would wait for ever for an action that was sent before it was discovered.
        heard = self._free or self._action.publisher.get_subscription_count()
        return "" if heard else f"Waiting for a subscriber to {ACTION}."

    def _act(self, action: int) -> None:
        self._action.publisher.publish(Int32(data=action))

    def _observe(self, message: Any, queued: float) -> None:
        with self._hearing():
            self._link.observe(message.data, time.monotonic() - queued)

    def _reward(self, message: Any) -> None:
        with self._hearing():
            self._link.reward(message.data)

    @contextmanager
    def _hearing(self) -> Iterator[None]:
        try:
            try:
                yield
            finally:  # A refused message is a step too.
                self._link.check_pace()
        except InputError as error:
            self.refuse(error)
        self._heard_at = time.monotonic()
        if self.active and not self._free:
            self.send(self._link.poll())


def node_class(stage: Stage) -> type[StageNode]:
    return DriveNode if isinstance(stage, RobotStage) else StageNode
