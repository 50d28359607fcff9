"""A stage: one named part of a graph, which takes packets and answers with packets."""

from collections.abc import Callable, Sequence
from typing import Any

from hsom_ros.core.flags import CHECKPOINT
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.shards import Shard
from hsom_ros.runtime.simulator_state import SimulatorState
from hsom_ros.runtime.synchronizer import Synchronizer


class Stage:
    """Answers through its synchronizers. `prepare` compiles what they need, before any tick."""

    poll_period: float | None = None
    """Seconds between calls of `poll`, for a stage that starts ticks."""

    model: Any = None
    """Each process builds the whole model. A stage changes only the arrays that it `owns`."""

    simulator_state: SimulatorState | None = None
    """What else a resumed run needs of this stage."""

    alarmed = False
    """Whether this stage keeps the alarms, and one stands."""

    def __init__(
        self,
        name: str,
        synchronizers: Sequence[Synchronizer],
        outputs: Sequence[str],
        prepare: Callable[[], None] = lambda: None,
    ) -> None:
        self.name = name
        self.owns = f"{name}."  # How the names of its arrays begin.
        self.synchronizers = list(synchronizers)
        self.inputs = list(
            dict.fromkeys(topic for synchronizer in synchronizers for topic in synchronizer.inputs)
        )
        self.lossless = any(synchronizer.lossless for synchronizer in synchronizers)
        self.outputs = list(outputs)
        self.prepare = prepare
        self.on_shard: Callable[[Shard], None] = lambda shard: None

    @property
    def next_tick(self) -> int:
        return min(synchronizer.next_tick for synchronizer in self.synchronizers)

    @property
    def has_shard(self) -> bool:
        return bool(self.model or self.simulator_state)

    @property
    def warming_up(self) -> bool:
        return False

    @property
    def revision(self) -> int:
        """Rises with each new version of the metadata that the stage has taken."""
        return 0

    @property
    def adjustable(self) -> dict[str, Any]:
        """The settings that can change while the graph runs, as they are now."""
        return {}

    def check_change(self, name: str, value: Any) -> None:
        """Raise InputError if this run cannot take that value of an adjustable setting."""

    def receive(self, topic: str, packet: Packet) -> Replies:
        """Raises InputError, and learns nothing, if the packet is refused."""
        saving = packet.flags & CHECKPOINT and self.next_tick <= packet.tick
        replies: Replies = []
        for synchronizer in self.synchronizers:
            if topic in synchronizer.inputs:
                replies += synchronizer.receive(topic, packet)
        if saving and self.next_tick > packet.tick:
            self.on_shard(self.shard(self.next_tick))
        return replies

    def poll(self) -> Replies:
        return []

    def shard(self, wanted_at: int) -> Shard:
        """Return a copy of this stage's share of the checkpoint that is wanted at that tick."""
        description, arrays = None, {}
        if self.model:
            description, every = self.model.describe(), self.model.arrays()
            arrays = {name: every[name].copy() for name in every if name.startswith(self.owns)}
        place = self.simulator_state.read() if self.simulator_state else None
        return Shard(self.name, wanted_at, self.next_tick, description, place, arrays)

    def join_run(self, run: int) -> None:
        """Refuse the packets of any other run from now on."""
        for synchronizer in self.synchronizers:
            synchronizer.run = run

    def take_metadata(self, metadata: dict[str, Any]) -> None:
        """Take what the source has found out, which a stage may need to be `ready`."""

    def ready(self) -> bool:
        """Return whether the stage has all that it needs to take a tick."""
        return True

    def counts(self) -> dict[str, int]:
        """Return what /diagnostics shows of this stage."""
        return {
            "ticks": min((synchronizer.computed for synchronizer in self.synchronizers), default=0),
            "dropped ticks": max(
                (synchronizer.dropped for synchronizer in self.synchronizers), default=0
            ),
        }

    def close(self) -> None:
        """Finish any files, however the run ended."""
