"""The stage that starts a live stream's ticks."""

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError
from hsom_ros.core.flags import ACCEPT, BLIND, CHECKPOINT, FROZEN, NEW_RUN, RESET
from hsom_ros.graphs.attach.config import AttachConfig
from hsom_ros.graphs.shared_model import Growth, ModelStage
from hsom_ros.graphs.start import Start
from hsom_ros.graphs.stream_flags import counting_accepts
from hsom_ros.graphs.stream_stages import StreamStages
from hsom_ros.replay.models import kept_layout
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.source import Source
from hsom_ros.runtime.stage import Stage
from hsom_ros.streams import beams
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.sampler import Sampler


def build_stages(config: AttachConfig, start: Start | None) -> list[Stage]:
    rest = StreamStages(config, start, lossless=False)
    layout = kept_layout(rest.saved, rest.labeller, config.topics, config)
    sampler = Sampler(config.topics, config.sampler, saved=layout, growing=True)
    last = start.description if start and start.resumed else {}
    was_frozen = not last.get("learning", True)
    # A freeze by the service lasts until `unfreeze`; one by the setting, while that is given.
    frozen = config.frozen or (was_frozen and not last.get("started_frozen"))
    # One that was frozen already is warming up on what it has accepted, which it does frozen.
    if frozen and not was_frozen and rest.saved and rest.saved.warming_up:
        raise InputError(
            f"The saved model is still in its warm-up of {rest.saved.spans.warm_up} ticks, so "
            "frozen it could never raise an alarm. Let it learn for longer first."
        )
    return [SensorStage(sampler, rest, frozen), *rest.layers, rest.monitor]


class SensorStage(ModelStage, Source):
    """Numbers the samples. Its node fills `sampler`, and calls `sample` for each tick of it."""

    blind = False
    changes_while_frozen = True

    def __init__(self, sampler: Sampler, rest: StreamStages, frozen: bool) -> None:
        def prepare() -> None:
            rest.prepare()
            beams.prepare()

        super().__init__("sensor", [], ["input"], prepare)
        self.sampler, self.shared, self.frozen, self.owns = sampler, rest.shared, frozen, "front."
        self.labeller = rest.labeller
        self._sent = self._dropped = self._accepts = 0
        self._next_flags = RESET | NEW_RUN

    @property
    def next_tick(self) -> int:
        return self._sent + self._dropped

    def sample(self, row: Array, stamp: float, seam: bool) -> Replies:
        tick = self.next_tick
        flags = self._next_flags | (RESET if seam else 0) | (FROZEN if self.frozen else 0)
        flags = self.flag_checkpoint(tick, flags)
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
