"""A stage as a lifecycle node: decode, one call, encode."""

import math
import time
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.lifecycle import LifecycleState, TransitionCallbackReturn
from rclpy.qos import QoSProfile, ReliabilityPolicy

from hsom_ros.chain.packet import Packet, Replies
from hsom_ros.chain.stage import Stage
from hsom_ros.chain.watchdog import HEARTBEAT_PERIOD, Watchdog
from hsom_ros.core.errors import InputError
from hsom_ros.core.settings import definitions
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.ros import codec
from hsom_ros.ros.managed import Health, ManagedNode

QUEUE_DEPTH = 100
_HEARTBEAT_QOS = QoSProfile(depth=100, reliability=ReliabilityPolicy.BEST_EFFORT)
# How long a refusal shows on /diagnostics, and the least time between two in the log.
_COMPLAINT_SECONDS = 5.0


class StageNode(ManagedNode):
    """Every node sends a heartbeat. The one that `watches` names any that falls silent."""

    def __init__(
        self, stage: Stage, config: GraphConfig, *, watches: bool = False, **options: Any
    ) -> None:
        super().__init__(stage.name, namespace=config.namespace, **options)
        self.stage, self.config = stage, config
        self.trouble = ""
        self._watches = watches
        self._outputs: dict[str, Any] = {}
        self._refusal, self._refused_at, self._refusals = "", -math.inf, 0
        self.busy_seconds, self._ticks_reported, self._drops_reported = 0.0, 0, 0
        self._readers: dict[str, list[StageNode]] = {}
        self._handed: set[str] = set()
        self._show_settings()

    def hand_over_to(self, other: "StageNode") -> None:
        """Give `other`, in this process, its packets by a call. The topics remain for viewers."""
        for topic in self.stage.outputs:
            readers = self._readers.setdefault(topic, [])
            if topic in other.stage.inputs:
                readers.append(other)
                other._handed.add(topic)

    def setup(self) -> None:
        self.stage.prepare()
        self._outputs = {
            topic: self.add_publisher(codec.message_type(topic), topic, QUEUE_DEPTH)
            for topic in self.stage.outputs
        }
        for topic in self.stage.inputs:
            if topic not in self._handed:
                on_message = partial(self._on_message, topic)
                self.add_subscription(codec.message_type(topic), topic, on_message, QUEUE_DEPTH)
        if self.stage.poll_period:
            self.add_timer(self.stage.poll_period, lambda: self.send(self.stage.poll()))
        self._heartbeat = self.add_publisher(DiagnosticStatus, "heartbeat", _HEARTBEAT_QOS)
        self.add_timer(HEARTBEAT_PERIOD, self._beat)
        if self._watches:
            self.add_subscription(DiagnosticStatus, "heartbeat", self._hear, _HEARTBEAT_QOS)

    def take(self, topic: str, packet: Packet) -> None:
        """Give the stage a packet, and send its replies."""
        started = time.perf_counter()
        try:
            replies = self.stage.receive(topic, packet)
        except InputError as error:
            self._refuse(error)
            return
        self.busy_seconds += time.perf_counter() - started
        self.send(replies)

    def send(self, replies: Replies) -> None:
        for topic, packet in replies:
            for reader in self._readers.get(topic, ()):
                if reader.active:
                    reader.take(topic, packet)
            if not self._readers or self._outputs[topic].get_subscription_count():
                self._outputs[topic].publish(codec.encode(topic, packet))

    def finish(self) -> None:
        """Called once as the process ends, however it ends."""
        self.stage.close()

    def health(self) -> Health:
        counts = self.stage.counts()
        ticks = counts["ticks"] - self._ticks_reported
        values = {
            **counts,
            "refused messages": self._refusals,
            "step time (us)": round(1e6 * self.busy_seconds / max(1, ticks), 1),
        }
        self.busy_seconds, self._ticks_reported = 0.0, counts["ticks"]
        dropped = counts["dropped ticks"] - self._drops_reported
        self._drops_reported += dropped
        if self.trouble or self._complaint():
            return Health(DiagnosticStatus.ERROR, self.trouble or self._complaint(), values)
        if dropped:
            return Health(
                DiagnosticStatus.WARN, f"Lost {dropped} ticks in the last second.", values
            )
        return Health(DiagnosticStatus.OK, "Running.", values)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        others = [name for name in self.config.node_names() if name != self.stage.name]
        self.watchdog = Watchdog(others, self.config.timeout, time.monotonic())
        return super().on_activate(state)

    def _on_message(self, topic: str, message: Any) -> None:
        try:
            packet = codec.decode(topic, message)
        except InputError as error:
            self._refuse(error)
        else:
            self.take(topic, packet)

    def _refuse(self, error: InputError) -> None:
        self._refusal, self._refused_at = str(error), time.monotonic()
        self._refusals += 1
        self.get_logger().error(f"Refused: {error}", throttle_duration_sec=_COMPLAINT_SECONDS)

    def _complaint(self) -> str:
        return self._refusal if time.monotonic() - self._refused_at < _COMPLAINT_SECONDS else ""

    def _beat(self) -> None:
        level = DiagnosticStatus.OK if self.stage.ready() else DiagnosticStatus.WARN
        self._heartbeat.publish(
            DiagnosticStatus(level=level, name=self.stage.name, message=self._complaint())
        )
        if self._watches:
            now = time.monotonic()
            unanswered_for = min(self.stage.waiting_for(), now - self.activated_at)
            trouble = self.watchdog.check(now, unanswered_for)
            if trouble and trouble != self.trouble:
                self.get_logger().warning(trouble)
            self.trouble = trouble

    def _hear(self, heartbeat: Any) -> None:
        ready = heartbeat.level == DiagnosticStatus.OK
        self.watchdog.hear(heartbeat.name, heartbeat.message, time.monotonic(), ready=ready)

    def _show_settings(self) -> None:
        for name, definition in definitions(type(self.config)).items():
            value = getattr(self.config, name)
            if not definition.nested and value not in (None, ()) and not self.has_parameter(name):
                facts = ParameterDescriptor(description=definition.help, read_only=True)
                value = list(value) if definition.repeated else value
                self.declare_parameter(name, value, facts, ignore_override=True)
