"""A stage as a lifecycle node: decode, one call, encode."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus

from hsom_ros.common.errors import InputError
from hsom_ros.graphs.graph import Graph
from hsom_ros.ros import codec
from hsom_ros.ros.executor import count_publishers, discard_queued
from hsom_ros.ros.follower import Follower
from hsom_ros.ros.leader import Leader
from hsom_ros.ros.managed import Health, ManagedNode
from hsom_ros.ros.parameters import SettingParameters
from hsom_ros.runtime.membership import HEARTBEAT_PERIOD
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.source import Source
from hsom_ros.runtime.stage import Stage


class StageNode(ManagedNode):
    def __init__(
        self, stage: Stage, graph: Graph, *, beside_source: bool = False, **options: Any
    ) -> None:
        super().__init__(stage.name, namespace=graph.config.namespace, **options)
        self.stage, self.graph, self.config = stage, graph, graph.config
        self._outputs: dict[str, Any] = {}
        self.busy_seconds, self._ticks_reported, self._drops_reported = 0.0, 0, 0
        self._readers: dict[str, list[StageNode]] = {}
        self._handed: set[str] = set()
        self.role = (
            Leader(self, stage, graph)
            if isinstance(stage, Source)
            else Follower(self, stage, graph, beside_source=beside_source)
        )
        parameters = SettingParameters(self, stage, graph.config, self.role.change)
        if stage.adjustable:
            self.every(HEARTBEAT_PERIOD, parameters.follow_stage)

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
            clashes = count_publishers(self, resolved) > 1
            if clashes or clashed:
                clashed = clashes
                discard_queued(subscription)  # What it sent may outlast it there.
                raise InputError(f"{resolved} has a second publisher.")
            self.take(name, packet)

        qos = codec.RESENT if self.stage.lossless else codec.STREAM
        subscription = self.add_subscription(kind, topic, self._refusing(on_message), qos)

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
