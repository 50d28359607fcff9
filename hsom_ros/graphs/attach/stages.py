"""The stage that starts a live stream's ticks."""

from collections.abc import Callable

from hsom_ros.chain.packet import Packet, Replies, new_run_id
from hsom_ros.core.arrays import Array
from hsom_ros.core.flags import CHECKPOINT, FROZEN, NEW_RUN, RESET
from hsom_ros.graphs.shared_model import SharedModel
from hsom_ros.graphs.stream_stages import ModelStage, front_packet


class SensorStage(ModelStage):
    """Numbers the samples. Its node calls `sample` for each."""

    def __init__(self, shared: SharedModel, prepare: Callable[[], None], frozen: bool) -> None:
        super().__init__("sensor", [], ["input"], prepare)
        self.shared, self.frozen = shared, frozen
        self.run = new_run_id()
        self._sent = self._dropped = 0
        self._next_flags = RESET | NEW_RUN

    def sample(self, row: Array, stamp: float, seam: bool) -> Replies:
        flags = self._next_flags | (RESET if seam else 0) | (FROZEN if self.frozen else 0)
        head = Packet(self.run, self._sent + self._dropped, flags, stamp)
        self._next_flags = 0
        self._sent += 1
        return [("input", front_packet(self.shared, head, row))]

    def drop(self, ticks: int) -> None:
        """Pass over ticks that were lost. The next one is a seam, and so is not a surprise."""
        self._dropped += ticks
        self._next_flags |= RESET

    def ask_for_checkpoint(self) -> None:
        self._next_flags |= CHECKPOINT

    def counts(self) -> dict[str, int]:
        return {"ticks": self._sent, "dropped ticks": self._dropped}
