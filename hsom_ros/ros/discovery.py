"""Subscribing to a topic whose type and QoS are not known, and saying why nothing arrives."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from typing import Any

from rclpy.qos import QoSProfile, ReliabilityPolicy

from hsom_ros.graphs.attach.overload import Delivery
from hsom_ros.ros.definitions import InstalledType, message_class
from hsom_ros.ros.executor import ask_for_facts
from hsom_ros.ros.stage_node import StageNode

# A quarter of a second at 1 kHz rides out a save. Bulky messages get a short queue.
_DEPTH, _BULKY_DEPTH = 250, 5
_BULKY = ("Image", "PointCloud2", "OccupancyGrid")
_CLOSE_LOOK_PERIOD = 1.0


class FoundTopic:
    """Follows one topic's publishers. Call `look` a few times a second.

    It goes by the first of `names` that is published, and then keeps to that.
    `take` gets the topic, its type, a message, and how it was delivered. The message is left
    serialised wherever an `InstalledType` can describe it, which saves making its object.
    """

    def __init__(
        self,
        node: StageNode,
        topic: str,
        names: Sequence[str],
        take: Callable[[str, Any, Any, Delivery], None],
    ) -> None:
        self.topic = topic
        self._node, self._take = node, take
        self._names = {name: node.resolve_topic_name(name) for name in names}
        self._name, self._resolved = names[0], self._names[names[0]]
        self._publishers: list[Any] = []
        self._wanted: tuple[str, bool] | None = None
        self._subscription: Any = None
        self._look_closely_at = 0.0
        self._number: int | None = None

    def look(self) -> None:
        """Subscribe, or subscribe again if the publishers' type or reliability has changed."""
        self._choose_name()
        # Counting is cheap. Only a swap between two looks leaves the count as it was.
        count, now = self._node.count_publishers(self._resolved), time.monotonic()
        if count == len(self._publishers) and now < self._look_closely_at:
            return
        self._look_closely_at = now + _CLOSE_LOOK_PERIOD
        self._publishers = self._node.get_publishers_info_by_topic(self._resolved)
        types = sorted({publisher.topic_type for publisher in self._publishers})
        if not types:
            return
        type_name = self._wanted[0] if self._wanted and self._wanted[0] in types else types[0]
        # A reliable reader gets nothing from a best-effort writer; a best-effort one may lose.
        reliable = all(
            publisher.qos_profile.reliability == ReliabilityPolicy.RELIABLE
            for publisher in self._publishers
        )
        if (type_name, reliable) == self._wanted:
            return
        self._unsubscribe()
        self._wanted = type_name, reliable
        if kind := message_class(type_name):
            qos = QoSProfile(
                depth=_BULKY_DEPTH if type_name.endswith(_BULKY) else _DEPTH,
                reliability=ReliabilityPolicy["RELIABLE" if reliable else "BEST_EFFORT"],
            )
            described: Any = type_name
            with suppress(KeyError):
                described = InstalledType(type_name)
            take, raw = partial(self._on_message, described), described is not type_name
            self._subscription = self._node.create_subscription(
                kind, self._name, take, qos, raw=raw
            )
            ask_for_facts(self._subscription)

    def close(self) -> None:
        self._unsubscribe()
        self._publishers = []

    def why_silent(self) -> str:
        """Return a sentence on why no message arrives."""
        if not self._publishers or not self._wanted:
            names = " or ".join(self._names.values()) or self._resolved
            return f"Nothing publishes {names}. {self._hint()}"
        names = ", ".join(sorted({publisher.node_name for publisher in self._publishers}))
        type_name = self._wanted[0]
        if not self._subscription:
            return (
                f"{self._resolved} has the type {type_name}, which is not installed here. "
                "Source the workspace that builds it, and start again."
            )
        return (
            f"{names} offers {self._resolved} as {type_name} and the QoS fits, but no message "
            "arrives. Is it paused or inactive, or behind a firewall?"
        )

    def _choose_name(self) -> None:
        for name, resolved in self._names.items():
            if self._node.count_publishers(resolved):
                self._name, self._resolved, self._names = name, resolved, {}
                if resolved != self.topic:
                    self._node.get_logger().info(f"Reading {resolved} as {self.topic}.")
                return

    def _on_message(self, kind: Any, message: Any, facts: dict[str, Any]) -> None:
        if not self._node.active:
            return
        # Each publisher counts for itself, and not every middleware gives the count.
        number = facts.get("publication_sequence_number") if len(self._publishers) == 1 else None
        lost = max(0, number - self._number - 1) if number and self._number else 0
        self._number = number
        delivery = Delivery(facts["source_timestamp"] / 1e9, self._subscription.empty_at, lost)
        self._take(self.topic, kind, message, delivery)

    def _unsubscribe(self) -> None:
        if self._subscription:
            self._node.destroy_subscription(self._subscription)
        self._subscription = self._wanted = self._number = None

    def _hint(self) -> str:
        node = self._node
        own = {(node.get_namespace(), name) for name in node.graph.names}
        others = [
            name
            for name, _ in node.get_topic_names_and_types()
            if not name.endswith(("/rosout", "/parameter_events", "/transition_event"))
            and {(p.node_namespace, p.node_name) for p in node.get_publishers_info_by_topic(name)}
            - own
        ]
        within = [name for name in others if name.endswith(self.topic)]
        if nearest := within or get_close_matches(self._resolved, others, n=1):
            return f"Did you mean {nearest[0]}?"
        if others:
            return f"These are published: {', '.join(sorted(others)[:12])}."
        domain = os.environ.get("ROS_DOMAIN_ID") or "0"
        return f"No other topic is in sight either. Is the robot in ROS_DOMAIN_ID {domain}?"
