"""The tick protocol: gather one packet a topic, and compute each tick once and in order."""

from collections.abc import Callable, Mapping

from hsom_ros.common.errors import InputError
from hsom_ros.core.flags import RESET
from hsom_ros.runtime.packet import Packet, Replies, carries_spikes

MAX_WAITING_TICKS = 1000


class Synchronizer:
    """Calls `compute` with a tick's packets, in the order of `inputs`, once all have come.

    `inputs` gives each topic's size, or None where it varies. A lossless one serves a closed
    loop: it answers a repeat from its last reply, and refuses a gap. A lossy one serves a stream:
    it passes over lost ticks, counts them, and flags the next tick RESET. A packet that is refused
    raises InputError and changes nothing.
    """

    def __init__(
        self,
        inputs: Mapping[str, int | None],
        compute: Callable[..., Replies],
        *,
        lossless: bool,
    ) -> None:
        self.inputs = dict(inputs)
        self.lossless = lossless
        self.run: int | None = None
        self.next_tick = 0
        self.computed = 0
        self.dropped = 0
        self._compute = compute
        self._first_topic = next(iter(inputs))
        self._waiting: dict[int, dict[str, Packet]] = {}
        self._last_replies: Replies = []

    def receive(self, topic: str, packet: Packet) -> Replies:
        self._check(topic, packet)
        if packet.tick < self.next_tick:
            # A resend comes down every input. Answering one of them keeps it from multiplying.
            repeat = packet.tick == self.next_tick - 1 and topic == self._first_topic
            return self._last_replies if repeat and self.lossless else []
        if len(self.inputs) == 1:
            return self._advance([packet])
        self.run = packet.run
        gathered = self._waiting.setdefault(packet.tick, {})
        gathered[topic] = packet
        if len(gathered) < len(self.inputs):
            if len(self._waiting) > MAX_WAITING_TICKS:
                del self._waiting[next(iter(self._waiting))]
            return []
        del self._waiting[packet.tick]
        return self._advance([gathered[name] for name in self.inputs])

    def _check(self, topic: str, packet: Packet) -> None:
        size = packet.nodes if carries_spikes(topic) else packet.values.size
        if self.inputs[topic] not in (size, None):
            raise InputError(f"{topic} has size {size}, but this stage takes {self.inputs[topic]}.")
        if self.run not in (packet.run, None):
            raise InputError(f"{topic} has a second publisher, from another run.")
        if self.lossless and packet.tick > self.next_tick:
            raise InputError(
                f"{topic} is at tick {packet.tick}, but this stage is at tick {self.next_tick}."
            )

    def _advance(self, packets: list[Packet]) -> Replies:
        tick = packets[0].tick
        lost = tick - self.next_tick
        if lost:
            packets = [packet._replace(flags=packet.flags | RESET) for packet in packets]
        self._last_replies = self._compute(*packets)
        if lost:
            self._waiting = {t: gathered for t, gathered in self._waiting.items() if t > tick}
        self.run, self.next_tick = packets[0].run, tick + 1
        self.computed += 1
        self.dropped += lost
        return self._last_replies
