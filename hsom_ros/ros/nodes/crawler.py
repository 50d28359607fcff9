"""The built-in crawler's nodes. They talk in the messages that a real robot's would.

Neither message has a field for a tick, so it travels as text that controllers and viewers pass
over: a JointState's `header.frame_id`, and the label of a command's one dimension.
"""

import re
from array import array
from typing import Any

import numpy as np
from sensor_msgs.msg import JointState
from std_msgs.msg import Float64MultiArray, MultiArrayDimension

from hsom_ros.common.errors import InputError
from hsom_ros.graphs.crawler.config import CrawlerConfig
from hsom_ros.graphs.crawler.free_running import DecoderStage, EncoderStage
from hsom_ros.graphs.crawler.lockstep import COMMANDS, STATES
from hsom_ros.graphs.graph import Graph
from hsom_ros.ros.codec import QUEUE_DEPTH, seconds_of, set_stamp
from hsom_ros.ros.nodes.free_joints import DecoderNode, EncoderNode
from hsom_ros.ros.nodes.tiger import RobotNode
from hsom_ros.ros.stage_node import StageNode
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.stage import Stage

_TAG = re.compile(r"run (\d{1,10}) tick (\d{1,16}) flags (\d{1,9})", re.ASCII)


class LockstepNode(StageNode):
    """The robot, the encoder or the decoder."""

    def __init__(self, stage: Stage, graph: Graph, **options: Any) -> None:
        super().__init__(stage, graph, **options)
        config = graph.config
        assert isinstance(config, CrawlerConfig)
        self._names = list(config.limits.names)
        self._wires = {
            STATES: (JointState, config.state_topic, self._read_state),
            COMMANDS: (Float64MultiArray, config.command_topic, self._read_command),
        }
        self._reads = [topic for topic in stage.inputs if topic in self._wires]
        self._writes = [topic for topic in stage.outputs if topic in self._wires]
        # The base class makes endpoints for what is left, in the format of packets.
        stage.inputs = [topic for topic in stage.inputs if topic not in self._wires]
        stage.outputs = [topic for topic in stage.outputs if topic not in self._wires]

    def setup(self) -> None:
        super().setup()
        for topic in self._reads:
            self.add_input(topic, *self._wires[topic])
        self._joint_outputs = {
            topic: self.add_publisher(*self._wires[topic][:2], QUEUE_DEPTH)
            for topic in self._writes
        }

    def send(self, replies: Replies) -> None:
        for topic, packet in replies:
            if topic in self._wires:
                self._joint_outputs[topic].publish(self._message(topic, packet))
            else:
                super().send([(topic, packet)])

    def _message(self, topic: str, packet: Packet) -> Any:
        tag = f"run {packet.run} tick {packet.tick} flags {packet.flags}"
        values = array("d", packet.values.tolist())
        if topic == COMMANDS:
            command = Float64MultiArray(data=values)
            command.layout.dim = [
                MultiArrayDimension(label=tag, size=len(values), stride=len(values))
            ]
            return command
        state = JointState(name=self._names, position=values)
        state.header.frame_id = tag
        set_stamp(state.header.stamp, packet.stamp)
        return state

    def _read_state(self, state: Any) -> Packet:
        seconds = seconds_of(state.header.stamp)
        return self._untagged(STATES, state.header.frame_id, seconds, state.position)

    def _read_command(self, command: Any) -> Packet:
        tag = command.layout.dim[0].label if command.layout.dim else ""
        return self._untagged(COMMANDS, tag, 0.0, command.data)

    def _untagged(self, topic: str, tag: str, stamp: float, values: Any) -> Packet:
        if not (found := _TAG.fullmatch(tag)):
            raise InputError(
                f"{self._wires[topic][1]} has a message from outside the built-in crawler's "
                "loop. To drive another robot, set simulate to false."
            )
        run, tick, flags = map(int, found.groups())
        return Packet(run, tick, flags, stamp, np.array(values, np.float64))


class CrawlerNode(LockstepNode, RobotNode):
    """The robot, which is drawn as well."""


def node_class(stage: Stage) -> type[StageNode]:
    if isinstance(stage, EncoderStage | DecoderStage):
        return EncoderNode if isinstance(stage, EncoderStage) else DecoderNode
    built_in = {"robot": CrawlerNode, "encoder": LockstepNode, "decoder": LockstepNode}
    return built_in.get(stage.name, StageNode)
