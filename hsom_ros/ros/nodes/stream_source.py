"""What the live sensor node and the player both offer: `accept`, and a classifier's labels."""

from collections.abc import Callable
from typing import Any

from std_msgs.msg import Float64, String
from std_srvs.srv import Trigger

from hsom_ros.ros.codec import QUEUE_DEPTH
from hsom_ros.ros.managed import ManagedNode
from hsom_ros.ros.stage_node import StageNode


def serve_accept(node: StageNode, accept: Callable[[], None]) -> None:
    """`accept` flags the next tick, so that the detector and the monitor act on the same one."""

    def answer(request: Any, response: Any) -> Any:
        response.success = node.active and not node.role.not_ready
        if response.success:
            accept()
        response.message = (
            "From the next tick, what the alarm blames is learned as normal."
            if response.success
            else "Not running yet."
        )
        return response

    node.add_service(Trigger, "accept", answer)


class LabelPublisher:
    def __init__(self, node: ManagedNode) -> None:
        self._label = node.add_publisher(String, "label", QUEUE_DEPTH)
        self._probability = node.add_publisher(Float64, "label_probability", QUEUE_DEPTH)

    def publish(self, label: str, probability: float) -> None:
        """Say nothing until a window has filled."""
        if label:
            self._label.publish(String(data=label))
            self._probability.publish(Float64(data=float(probability)))
