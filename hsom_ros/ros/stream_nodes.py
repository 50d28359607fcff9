"""What the nodes of a stream share: the sensor tells the others which channels it found."""

import json
from pathlib import Path
from typing import Any

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from hsom_ros.core.errors import RunFailed
from hsom_ros.graphs.stream_stages import ModelStage
from hsom_ros.ros.managed import Health, ManagedNode
from hsom_ros.ros.stage_node import StageNode
from hsom_ros.streams.layout import Layout

_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


class LayoutPublisher:
    def __init__(self, node: ManagedNode) -> None:
        self._publisher = node.add_publisher(String, "layout", _LATCHED)

    def publish(self, layout: Layout, folder: Path) -> None:
        facts = {"layout": layout.to_mapping(), "folder": str(folder.resolve())}
        self._publisher.publish(String(data=json.dumps(facts)))


class StreamNode(StageNode):
    """A layer or the monitor. It builds its model when the sensor's layout comes."""

    stage: ModelStage

    def setup(self) -> None:
        super().setup()
        self._ticks_seen = 0
        if not self.stage.shared.whole:
            # Heard while inactive too, since it is sent only once.
            subscription = self.create_subscription(String, "layout", self._adopt, _LATCHED)
            self.on_teardown(lambda: self.destroy_subscription(subscription))

    def health(self) -> Health:
        health, ticks = super().health(), self.stage.counts()["ticks"]
        idle, self._ticks_seen = ticks == self._ticks_seen, ticks
        if health.level != DiagnosticStatus.OK:
            return health
        if not self.stage.ready():
            return Health(
                DiagnosticStatus.WARN, "Waiting for the sensor's channels.", health.values
            )
        if idle and (self.stage.shared.model.rate or 0) > 2:
            return Health(DiagnosticStatus.STALE, "No tick has come for a second.", health.values)
        return health

    def _adopt(self, message: Any) -> None:
        try:
            facts = json.loads(message.data)
            layout, folder = Layout.from_mapping(facts["layout"]), Path(facts["folder"])
        except (KeyError, TypeError, ValueError):
            self.get_logger().error("Refused a message on layout that is not from a sensor node.")
            return
        try:
            self.stage.shared.adopt(layout, folder)
        except ValueError as error:
            raise RunFailed(f"{self.stage.name}: {error}") from None
