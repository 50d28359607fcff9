"""A stage: one named part of a graph, which takes packets and answers with packets."""

from collections.abc import Callable, Sequence

from hsom_ros.chain.join import Join
from hsom_ros.chain.packet import Packet, Replies


class Stage:
    """Answers through its joins. `prepare` compiles what they need, before the first tick."""

    poll_period: float | None = None
    """Seconds between calls of `poll`, for a stage that starts ticks."""

    finished = False

    def __init__(
        self,
        name: str,
        joins: Sequence[Join],
        outputs: Sequence[str],
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        self.name = name
        self.joins = list(joins)
        self.inputs = list(dict.fromkeys(topic for join in joins for topic in join.inputs))
        self.outputs = list(outputs)
        self.prepare = prepare

    def receive(self, topic: str, packet: Packet) -> Replies:
        """Raises InputError, and learns nothing, if the packet is refused."""
        replies: Replies = []
        for join in self.joins:
            if topic in join.inputs:
                replies += join.receive(topic, packet)
        return replies

    def poll(self) -> Replies:
        return []

    def ready(self) -> bool:
        """Return whether the stage has all that it needs to take a tick."""
        return True

    def waiting_for(self) -> float:
        """Return the seconds for which a tick that this stage started has had no answer."""
        return 0.0

    def counts(self) -> dict[str, int]:
        """Return what /diagnostics shows of this stage."""
        return {
            "ticks": min((join.computed for join in self.joins), default=0),
            "dropped ticks": max((join.dropped for join in self.joins), default=0),
        }

    def close(self) -> None:
        """Finish any files, however the run ended."""
