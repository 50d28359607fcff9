"""A stage as a lifecycle node: decode, one call, encode."""

import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.qos import QoSProfile

from hsom_ros.common.errors import InputError
from hsom_ros.common.settings import definitions
from hsom_ros.common.text import printable
from hsom_ros.graphs.config import GraphConfig
from hsom_ros.ros import codec
from hsom_ros.ros.follower import Follower
from hsom_ros.ros.leader import Leader
from hsom_ros.ros.managed import Health, ManagedNode
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.source import Source
from hsom_ros.runtime.stage import Stage

# How long a refusal shows on /diagnostics, and the least time between two in the log.
_COMPLAINT_SECONDS = 5.0


class StageNode(ManagedNode):
    def __init__(
        self, stage: Stage, config: GraphConfig, *, beside_source: bool = False, **options: Any
    ) -> None:
        super().__init__(stage.name, namespace=config.namespace, **options)
        self.stage, self.config = stage, config
        self.trouble = ""
        self._outputs: dict[str, Any] = {}
        self._refusal, self._refused_at, self._refusals = "", -math.inf, 0
        self.busy_seconds, self._ticks_reported, self._drops_reported = 0.0, 0, 0
        self._readers: dict[str, list[StageNode]] = {}
        self._handed: set[str] = set()
        self._show_settings()
        self.role = (
            Leader(self, stage)
            if isinstance(stage, Source)
            else Follower(self, beside_source=beside_source)
        )

    def hand_over_to(self, other: "StageNode") -> None:
        """Give `other`, in this process, its packets by a call. The topics remain for viewers."""
        for topic in self.stage.outputs:
            if topic in other.stage.inputs:
                self._readers.setdefault(topic, []).append(other)
                other._handed.add(topic)

    def setup(self) -> None:
        streams = not (self.stage.lossless or self.config.hands_over)
        qos = codec.STREAM if streams else codec.QUEUE_DEPTH
        self._outputs = {
            topic: self.add_publisher(codec.message_type(topic), topic, qos)
            for topic in self.stage.outputs
        }
        for topic in self.stage.inputs:
            if topic not in self._handed:
                decode = partial(codec.decode, topic)
                self.add_input(topic, codec.message_type(topic), topic, decode)
        if self.stage.poll_period:
            self.add_timer(self.stage.poll_period, lambda: self.send(self.stage.poll()))

    def add_input(self, name: str, kind: Any, topic: str, decode: Callable[[Any], Packet]) -> None:
        """Pass the messages on `topic` to the stage's input `name`."""
        resolved, clashed = self.resolve_topic_name(topic), False

        def on_message(message: Any) -> None:
            nonlocal clashed
            packet = decode(message)
            # Nothing in a message proves who sent it, so while there are two, neither counts.
            clashes = self.handle.get_count_publishers(resolved) > 1
            if clashes or clashed:
                clashed = clashes
                for _ in range(codec.QUEUE_DEPTH):  # What it sent may outlast it in the queue.
                    subscription.handle.take_message(kind, True)
                raise InputError(f"{resolved} has a second publisher.")
            self.take(name, packet)

        qos = codec.RESENT if self.stage.lossless else codec.STREAM
        subscription = self.add_subscription(kind, topic, self._refusing(on_message), qos)

    def listen_always(
        self, kind: Any, topic: str, callback: Callable[[Any], None], qos: QoSProfile
    ) -> None:
        """Subscribe for every lifecycle state."""
        self.create_subscription(kind, topic, self._refusing(callback), qos)

    def take(self, topic: str, packet: Packet) -> None:
        """Give the stage a packet, and send its replies."""
        if not self.role.admitted:
            return
        started = time.perf_counter()
        try:
            replies = self.stage.receive(topic, packet)
        except InputError as error:
            self.refuse(error)
            return
        self.busy_seconds += time.perf_counter() - started
        self.send(replies)

    def send(self, replies: Replies) -> None:
        for topic, packet in replies:
            readers, publisher = self._readers.get(topic, ()), self._outputs[topic]
            for reader in readers:
                if reader.active:
                    reader.take(topic, packet)
            if not readers or publisher.get_subscription_count():
                publisher.publish(codec.encode(topic, packet))

    def refuse(self, error: InputError) -> None:
        fresh = not self.complaint()
        self._refusal, self._refused_at = str(error), time.monotonic()
        self._refusals += 1
        if fresh:
            self.get_logger().error(f"Refused: {self._refusal}")
            self.report()

    def complaint(self) -> str:
        """Return why the node has lately refused a message, or nothing."""
        return self._refusal if time.monotonic() - self._refused_at < _COMPLAINT_SECONDS else ""

    def note_trouble(self, trouble: str, *, log: bool = True) -> None:
        """Show at once what keeps the run from going on. An empty text ends that."""
        if trouble != self.trouble:
            self.trouble = trouble
            if trouble and log:
                self.get_logger().warning(printable(trouble))
            self.report()

    def finish(self) -> None:
        """Called once as the process ends, however it ends."""
        with ExitStack() as steps:  # Each is done even if an earlier one fails.
            for step in (self.stage.close, self.role.close, self.halt):
                steps.callback(step)

    def on_transition(self) -> None:
        self.role.on_transition()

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
        if faults := " ".join(filter(None, [self.trouble, self.complaint(), self.role.unsaved])):
            return Health(DiagnosticStatus.ERROR, faults, values)
        if dropped:
            return Health(DiagnosticStatus.WARN, f"Lost {dropped} ticks just now.", values)
        if self.role.not_ready:
            return Health(DiagnosticStatus.WARN, self.role.not_ready, values)
        return Health(DiagnosticStatus.OK, "Running.", values)

    def _refusing(self, callback: Callable[[Any], None]) -> Callable[[Any], None]:
        """Let an InputError from `callback` refuse the message, and not end the run."""

        def on_message(message: Any) -> None:
            try:
                callback(message)
            except InputError as error:
                self.refuse(error)

        return on_message

    def _show_settings(self) -> None:
        for name, definition in definitions(type(self.config)).items():
            value = getattr(self.config, name)
            if not definition.nested and value not in (None, ()) and not self.has_parameter(name):
                facts = ParameterDescriptor(description=definition.help, read_only=True)
                value = list(value) if definition.repeated else value
                self.declare_parameter(name, value, facts, ignore_override=True)
