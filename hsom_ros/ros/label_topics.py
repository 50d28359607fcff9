"""A classifier's answers, as stock messages."""

from std_msgs.msg import Float64, String

from hsom_ros.ros.codec import QUEUE_DEPTH
from hsom_ros.ros.managed import ManagedNode


class LabelPublisher:
    def __init__(self, node: ManagedNode) -> None:
        self._label = node.add_publisher(String, "label", QUEUE_DEPTH)
        self._probability = node.add_publisher(Float64, "label_probability", QUEUE_DEPTH)

    def publish(self, label: str, probability: float) -> None:
        """Say nothing until a window has filled."""
        if label:
            self._label.publish(String(data=label))
            self._probability.publish(Float64(data=float(probability)))
