"""The node between the user's robot and the agent."""

import math
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Float64MultiArray, Int32

from hsom_ros.core.errors import InputError
from hsom_ros.graphs.drive.config import DriveConfig
from hsom_ros.graphs.drive.stages import Link
from hsom_ros.ros.codec import QUEUE_DEPTH
from hsom_ros.ros.managed import Health, await_delivery
from hsom_ros.ros.stage_node import StageNode

OBSERVATION, REWARD, ACTION = "robot/observation", "robot/reward", "robot/action"
_QUIET_AFTER = 5.0


class DriveNode(StageNode):
    def __init__(self, stage: Link, config: DriveConfig, **options: Any) -> None:
        super().__init__(stage, config, **options)
        self._link, self._free = stage, bool(config.rate)
        self._heard_at = -math.inf
        self._unsent: int | None = None
        stage.act = self._act

    def setup(self) -> None:
        super().setup()
        self._action = self.add_publisher(Int32, ACTION, QUEUE_DEPTH)
        # Best effort hears any publisher, but a simulator's steps must not be lost.
        qos = qos_profile_sensor_data if self._free else QUEUE_DEPTH
        observe, reward = (
            partial(self._pass, to) for to in (self._link.observe, self._link.reward)
        )
        # A simulator says each step only once, so it is heard while inactive too.
        gate = {"always": not self._free}
        self.add_subscription(Float64MultiArray, OBSERVATION, observe, qos, **gate)
        self.add_subscription(Float64MultiArray, REWARD, reward, QUEUE_DEPTH, **gate)
        self.add_timer(0.1, self._send_unsent)

    def health(self) -> Health:
        level, message, values = super().health()
        quiet = time.monotonic() - self._heard_at > _QUIET_AFTER
        if level == DiagnosticStatus.OK and (self._link.stale or quiet or not values["ticks"]):
            topics = OBSERVATION if self._free else f"{OBSERVATION} and {REWARD}"
            return Health(DiagnosticStatus.WARN, f"Waiting for {topics}.", values)
        return Health(level, message, values)

    def halt(self) -> None:
        if self.active:
            self._link.halt()
            await_delivery(self._action)

    def _act(self, action: int) -> None:
        # A simulator would wait for ever for an action that was sent before it was discovered.
        self._unsent = None if self._free or self._action.get_subscription_count() else action
        if self._unsent is None:
            self._action.publish(Int32(data=action))

    def _pass(self, to: Callable[[Sequence[float]], None], message: Any) -> None:
        try:
            to(message.data)
        except InputError as error:
            self.refuse(error)
        self._heard_at = time.monotonic()
        if self.active and not self._free:
            self.send(self._link.poll())

    def _send_unsent(self) -> None:
        if self._unsent is not None:
            self._act(self._unsent)
