"""The stage that starts a live stream's ticks."""

from collections.abc import Callable

from hsom_ros.common.arrays import Array
from hsom_ros.core.flags import ACCEPT, BLIND, CHECKPOINT, FROZEN, NEW_RUN, RESET
from hsom_ros.graphs.shared_model import Growth, ModelStage, SharedModel
from hsom_ros.graphs.stream_flags import counting_accepts
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.source import Source
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.sampler import Sampler


class SensorStage(ModelStage, Source):
    """Numbers the samples. Its node fills `sampler`, and calls `sample` for each tick of it."""

    blind = False
    changes_while_frozen = True

    def __init__(
        self, sampler: Sampler, shared: SharedModel, prepare: Callable[[], None], frozen: bool
    ) -> None:
        super().__init__("sensor", [], ["input"], prepare)
        self.sampler, self.shared, self.frozen, self.owns = sampler, shared, frozen, "front."
        self._sent = self._dropped = self._accepts = 0
        self._next_flags = RESET | NEW_RUN

    @property
    def next_tick(self) -> int:
        return self._sent + self._dropped

    def sample(self, row: Array, stamp: float, seam: bool) -> Replies:
        tick = self.next_tick
        flags = self._next_flags | (RESET if seam else 0) | (FROZEN if self.frozen else 0)
        if self.coordinator:
            flags = self.coordinator.flag(tick, flags)
        vector = self.shared.model.front.step(row, flags)
        flags |= BLIND if self.blind else 0
        self._accepts += bool(flags & ACCEPT)
        packet = Packet(self.run, tick, counting_accepts(flags, self._accepts), stamp, vector)
        self._next_flags = 0
        self._sent += 1
        if flags & CHECKPOINT:
            self.on_shard(self.shard(self.next_tick))
        return [("input", packet)]

    def grow(self, layout: Layout) -> None:
        """Add the layout's new channels to the model. Other processes must do so before a tick."""
        model = self.shared.model
        self.shared.grow(layout, Growth(self.next_tick, model.front.ticks < model.spans.warm_up))
        if self.elsewhere:
            self.paused = True
            self.drop(0)

    def accept(self) -> None:
        self._next_flags |= ACCEPT

    def drop(self, ticks: int) -> None:
        """Pass over ticks that were lost. The next one is a seam, and so is not a surprise."""
        self._dropped += ticks
        self._next_flags |= RESET

    def counts(self) -> dict[str, int]:
        return {"ticks": self._sent, "dropped ticks": self._dropped}
