"""The source of a closed loop, which has one tick in flight."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence

from hsom_ros.common.errors import InputError
from hsom_ros.core.flags import CHECKPOINT
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.source import Source
from hsom_ros.runtime.synchronizer import Synchronizer


class LockstepSource(Source, ABC):
    """Opens a tick, resends it until it is answered, and then opens the next, until `finished`."""

    def __init__(
        self,
        name: str,
        answers: Mapping[str, int | None],
        outputs: Sequence[str],
        prepare: Callable[[], None],
        *,
        rate: float,
        resend: float,
    ) -> None:
        """A `rate` of 0 is as fast as it can."""
        self._synchronizer = Synchronizer(answers, self._on_answer, lossless=True)
        super().__init__(name, [self._synchronizer], outputs, prepare)
        self._resend = resend
        self.set_rate(rate)
        self._open: Replies = []
        self._opened_at = self._sent_at = self._next_due = 0.0

    def set_rate(self, rate: float) -> None:
        """Set the ticks a second, before the stage starts."""
        self._interval = 1 / rate if rate else 0.0
        self.poll_period = max(1e-3, min(self._resend, self._interval or self._resend) / 2)

    @abstractmethod
    def open_tick(self, tick: int) -> Replies:
        """Return the packets that start `tick`. Called once for each."""

    @abstractmethod
    def close_tick(self, *answers: Packet) -> None:
        """Act on the answers to the open tick."""

    def receive(self, topic: str, packet: Packet) -> Replies:
        if not self._open and packet.tick >= self._synchronizer.next_tick:
            raise InputError(f"{topic} answers tick {packet.tick}, which has not started.")
        opened = self._open
        self._synchronizer.receive(topic, packet)
        if opened and not self._open and opened[0][1].flags & CHECKPOINT:
            self.on_shard(self.shard(self.next_tick))
        return self.poll()

    def poll(self) -> Replies:
        now = time.monotonic()
        if self._open:
            if now - self._sent_at < self._resend:
                return []
        elif self.finished or self.paused or now < self._next_due:
            return []
        else:
            self._open = self._flagged(self.open_tick(self._synchronizer.next_tick))
            self._opened_at = now
            # A late tick is made up for, but a stall is not followed by a burst.
            late = now - self._next_due > self._interval
            self._next_due = (now if late else self._next_due) + self._interval
        self._sent_at = now
        return self._open

    def waiting_for(self) -> float:
        return time.monotonic() - self._opened_at if self._open else 0.0

    def _flagged(self, opening: Replies) -> Replies:
        flags = self.flag_checkpoint(self._synchronizer.next_tick, opening[0][1].flags)
        if flags == opening[0][1].flags:
            return opening
        return [(topic, packet._replace(flags=flags)) for topic, packet in opening]

    def _on_answer(self, *answers: Packet) -> Replies:
        self.close_tick(*answers)
        self._open = []
        return []
