"""The sensor node of a replay: it reads the recording itself, and keeps /clock."""

from rclpy.qos import QoSProfile
from rosgraph_msgs.msg import Clock

from hsom_ros.graphs.replay.config import ReplayGraphConfig
from hsom_ros.graphs.replay.stages import Player
from hsom_ros.ros import codec
from hsom_ros.ros.nodes.monitor import MonitorNode
from hsom_ros.ros.nodes.stream import StreamNode
from hsom_ros.ros.nodes.stream_source import LabelPublisher, serve_accept
from hsom_ros.ros.stage_node import StageNode
from hsom_ros.runtime.packet import Replies
from hsom_ros.runtime.stage import Stage


class PlayerNode(StageNode):
    """The recorded topics are not published again: a recorded command must not move a robot."""

    stage: Player
    config: ReplayGraphConfig

    def setup(self) -> None:
        self.stage.open()
        super().setup()
        self._clock_topic = self.add_publisher(Clock, "/clock", QoSProfile(depth=1))
        serve_accept(self, self.stage.accept)
        self._labels = LabelPublisher(self) if self.config.classifier else None

    def send(self, replies: Replies) -> None:
        if replies:
            now = Clock()
            codec.set_stamp(now.clock, self.stage.recorded_at)
            self._clock_topic.publish(now)
            super().send(replies)
            if self._labels:
                self._labels.publish(*self.stage.label)


def node_class(stage: Stage) -> type[StageNode]:
    return {"sensor": PlayerNode, "monitor": MonitorNode}.get(stage.name, StreamNode)
