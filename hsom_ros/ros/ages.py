"""How old a robot's message is by the time that a node reads it."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy
from rosgraph_msgs.msg import Clock

from hsom_ros.graphs.attach.overload import Backlog, Delivery
from hsom_ros.ros.codec import seconds_of
from hsom_ros.ros.executor import ask_for_facts
from hsom_ros.ros.managed import ManagedNode

_CLOCK_QOS = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
_EARLIEST_DATE = 1e9  # In 2001. A smaller stamp counts from a boot or a simulation's start.


def add_timed_subscription(
    node: ManagedNode,
    kind: Any,
    topic: str,
    callback: Callable[[Any, float], None],
    qos: QoSProfile | int,
    *,
    always: bool = False,
) -> None:
    """Call back with each message, and the seconds that it has waited for this process."""
    backlog = Backlog()

    def take(message: Any, facts: dict[str, Any]) -> None:
        if always or node.active:
            delivery = Delivery(facts["source_timestamp"] / 1e9, subscription.empty_at)
            callback(message, backlog.waited(delivery, time.monotonic()))

    # Not wrapped, since rclpy tells by its two arguments that it wants the facts.
    subscription = node.add_subscription(kind, topic, take, qos, always=True)
    ask_for_facts(subscription)


class StampClock:
    """Tells a stamp's age by the wall clock or by /clock, whichever it is nearer to."""

    def __init__(self, node: ManagedNode) -> None:
        self._simulated: float | None = None
        node.add_subscription(Clock, "/clock", self._hear, _CLOCK_QOS, always=True)

    def age(self, stamp: float) -> float:
        """Return seconds: negative for a stamp from the future, and 0 if no clock can tell."""
        by_wall = time.time() - stamp
        if stamp and self._simulated is not None and abs(self._simulated - stamp) < abs(by_wall):
            return max(0.0, self._simulated - stamp)  # /clock may come less often than the stamps.
        return by_wall if stamp >= _EARLIEST_DATE else 0.0

    def _hear(self, message: Any) -> None:
        self._simulated = seconds_of(message.clock)
