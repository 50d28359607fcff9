"""The topic on which a node commands a robot. Two publishers there would fight over it."""

import time
from typing import Any

from hsom_ros.common.errors import RunFailed
from hsom_ros.ros.managed import ManagedNode

# Discovery announces a new process five times in its first half second.
_SECONDS_TO_DISCOVER = 1.0


class SolePublisher:
    """Whoever had the topic first keeps it. Ask `objection` before each command."""

    def __init__(self, node: ManagedNode, kind: Any, topic: str, depth: int) -> None:
        self.publisher = node.add_publisher(kind, topic, depth)
        self._node, self._topic = node, self.publisher.topic_name
        self._made_at = self._unheard_at = time.monotonic()
        self._claimed = False
        self._refusal = ""

    @property
    def contested(self) -> bool:
        return self._node.count_publishers(self._topic) > 1

    def objection(self) -> str:
        """Return why no command may be sent now, or nothing. The latecomer gets RunFailed."""
        if self._refusal:  # Raised once, so that the run can wind down.
            return self._refusal
        if self.contested:
            clash = f"{self._topic} has another publisher{self._rivals()}."
            if not self._claimed:
                self._refusal = f"{clash} Stop that one first, or command another topic."
                raise RunFailed(self._refusal)
            return clash
        now = time.monotonic()
        # On a busy machine discovery is slow. Until it finds the robot, a rival may be unseen too.
        heard = self.publisher.get_subscription_count()
        if not heard:
            self._unheard_at = now
        looking = now - self._made_at < _SECONDS_TO_DISCOVER
        if heard and not looking and now - self._unheard_at >= _SECONDS_TO_DISCOVER / 2:
            self._claimed = True
        if looking or (heard and not self._claimed):
            return f"Looking for other publishers on {self._topic}."
        return ""

    def _rivals(self) -> str:
        names = {
            f"{found.node_namespace.rstrip('/')}/{found.node_name}"
            for found in self._node.get_publishers_info_by_topic(self._topic)
            if found.node_name != "_NODE_NAME_UNKNOWN_"  # Its name is discovered a moment later.
        } - {self._node.get_fully_qualified_name()}
        return f": {', '.join(sorted(names))}" if names else ""
