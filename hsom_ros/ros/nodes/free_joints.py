"""The encoder and the decoder as nodes on another simulator's topics."""

import time
from array import array
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64, Float64MultiArray

from hsom_ros.common.arrays import Array
from hsom_ros.common.text import printable
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.crawler.free_running import DecoderStage, EncoderStage
from hsom_ros.ros.ages import StampClock, add_timed_subscription
from hsom_ros.ros.codec import QUEUE_DEPTH, seconds_of
from hsom_ros.ros.managed import Health, await_delivery
from hsom_ros.ros.sole_publisher import SolePublisher
from hsom_ros.ros.stage_node import StageNode

# Best effort connects to every publisher. A short queue keeps a backlog from passing for news.
_STATE_QOS = QoSProfile(depth=10, reliability=ReliabilityPolicy.BEST_EFFORT)
_REWARD_QOS = QoSProfile(depth=QUEUE_DEPTH, reliability=ReliabilityPolicy.BEST_EFFORT)


class _JointNode(StageNode):
    """Reads the joints for itself, so that the decoder's stop needs no other node."""

    stage: EncoderStage | DecoderStage
    config: CrawlerConfig

    def setup(self) -> None:
        super().setup()
        self._stamp_clock = StampClock(self)
        add_timed_subscription(self, JointState, self.config.state_topic, self.on_state, _STATE_QOS)

    def on_state(self, state: Any, queued: float) -> None:
        stamp = seconds_of(state.header.stamp)
        age = self._stamp_clock.age(stamp)
        on_arrival = max(0.0, age - queued) if age > 0 else age
        received = time.monotonic() - queued
        self.stage.readings.take(state.name, state.position, stamp, received, on_arrival)

    def health(self) -> Health:
        health, trouble = super().health(), self.stage.trouble()
        if trouble and health.level != DiagnosticStatus.ERROR:
            return Health(DiagnosticStatus.ERROR, f"Holding. {trouble}", health.values)
        return health


class EncoderNode(_JointNode):
    stage: EncoderStage

    def setup(self) -> None:
        super().setup()
        topic, stage = self.config.reward_topic, self.stage
        self.add_subscription(Float64, topic, lambda m: stage.add_reward(m.data), _REWARD_QOS)

    def health(self) -> Health:
        health = super().health()
        if self.stage.rewarded or health.level != DiagnosticStatus.OK:
            return health
        message = f"No reward has come on {self.config.reward_topic}, so nothing is learned."
        self.get_logger().warning(message, throttle_duration_sec=60, skip_first=True)
        return Health(DiagnosticStatus.WARN, message, health.values)


class DecoderNode(_JointNode):
    stage: DecoderStage
    _logged = ""

    def setup(self) -> None:
        super().setup()
        self._commands = SolePublisher(self, Float64MultiArray, self.config.command_topic, 10)
        self.stage.command, self.stage.objection = self._command, self._commands.objection
        self.add_timer(1.0, self._log_trouble)

    def on_state(self, state: Any, queued: float) -> None:
        super().on_state(state, queued)
        self.stage.poll()

    def halt(self) -> None:
        if self.active:
            self.stage.let_go("The decoder was stopped.")
            await_delivery(self._commands.publisher)

    def _command(self, targets: Array) -> bool:
        if self._commands.contested:
            return False
        self._commands.publisher.publish(Float64MultiArray(data=array("d", targets.tolist())))
        return True

    def _log_trouble(self) -> None:
        trouble = self.stage.trouble()
        if trouble != self._logged:
            self._logged = trouble
            if trouble:
                self.get_logger().warning(printable(f"Holding. {trouble}"))
            else:
                self.get_logger().info("Moving.")
