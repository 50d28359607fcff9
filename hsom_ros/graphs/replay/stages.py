"""The stage that plays a recording, and writes the same files as `hsom replay`."""

import copy
import time
from collections.abc import Callable, Generator
from pathlib import Path

import numpy as np

from hsom_ros.common.arrays import Array
from hsom_ros.common.errors import InputError, RunFailed
from hsom_ros.core.flags import ACCEPT, CHECKPOINT, FROZEN, NEW_RUN, RESET
from hsom_ros.graphs.replay.config import ReplayGraphConfig
from hsom_ros.graphs.start import Start
from hsom_ros.graphs.stream_stages import ModelStage, StreamStages, unpack_readings
from hsom_ros.labelling.timeline import Labels
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.replay.console import describe_result
from hsom_ros.replay.session import ReplaySession, open_session
from hsom_ros.runtime.lockstep_source import LockstepSource
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.runtime.shards import Shard
from hsom_ros.runtime.source import SaveResult
from hsom_ros.runtime.stage import Stage
from hsom_ros.storage.checkpoint_store import why_not_saved
from hsom_ros.storage.model_file import ModelFile
from hsom_ros.streams.layout import SECOND
from hsom_ros.streams.resampler import Block


def build_stages(config: ReplayGraphConfig, start: Start | None) -> list[Stage]:
    if not Path(config.bag).exists() or not config.bag:
        raise InputError(f"There is no recording {config.bag!r}. Name one with bag:=PATH.")
    rest = StreamStages(config, start, lossless=True)
    return [Player(config, rest), *rest.layers, rest.monitor]


class Player(ModelStage, LockstepSource):
    recorded_at: float
    label = "", np.nan

    def __init__(self, config: ReplayGraphConfig, rest: StreamStages) -> None:
        answers = {"reading": None}
        super().__init__("sensor", answers, ["input"], rest.prepare, rate=0, resend=config.resend)
        self._config, self.shared, self.owns = config, rest.shared, "front."
        self._saved, self._labeller = rest.saved, rest.labeller
        self.on_shard = self._take_shard
        self._ticks_left = self._play()
        self._next: Packet | None = None
        self._answer: Packet | None = None
        self._shards: dict[str, Shard] = {}
        self._session: ReplaySession | None = None
        self._ended = self._accepting = False

    @property
    def finished(self) -> bool:
        return self._ended

    def open(self) -> None:
        """Survey the recording, which fixes the channels."""
        self._next = self._next or next(self._ticks_left)

    def save(self, on_outcome: Callable[[SaveResult], object]) -> None:
        """The model is whole only between blocks, so this saves it as the last one left it."""
        try:
            path = self._session and self._session.checkpoints.save()
        except OSError as error:
            on_outcome(SaveResult(False, why_not_saved(error)))
        else:
            said = f"Saved the model as {path}" if path else "Not saved: too little is learned yet."
            on_outcome(SaveResult(bool(path), said))

    def accept(self) -> None:
        self._accepting = True

    def poll(self) -> Replies:
        if self._answer:
            if self._answer.flags & CHECKPOINT and self.elsewhere - self._shards.keys():
                return []
            self._go_on(self._answer)
        return super().poll()

    def waiting_for(self) -> float:
        """A tick whose shards have not all come counts as unanswered."""
        return time.monotonic() - self._opened_at if self._answer else super().waiting_for()

    def open_tick(self, tick: int) -> Replies:
        assert self._next
        vector = self.model.front.step(self._next.values, self._next.flags)
        return [("input", self._next.with_values(vector))]

    def close_tick(self, *answers: Packet) -> None:
        self._answer = answers[0]

    def _go_on(self, answer: Packet) -> None:
        self._answer = None
        try:
            self._next = self._ticks_left.send(answer)
        except StopIteration:
            self._ended = True
        except InputError as error:
            raise RunFailed(str(error)) from None

    def _take_shard(self, shard: Shard) -> None:
        self._shards[shard.stage] = shard

    def _whole_model(self) -> StreamModel:
        """Return a copy of the model, with the shards that other processes have sent."""
        arrays = self.model.arrays()
        while self._shards:
            arrays |= self._shards.popitem()[1].arrays
        description = copy.deepcopy(self.model.describe()) | {"learning": not self._config.frozen}
        return StreamModel.restore(ModelFile("StreamModel", description, arrays))

    def close(self) -> None:
        self._ticks_left.close()

    def _play(self) -> Generator[Packet, Packet, None]:
        config = self._config
        with open_session(
            config.bag,
            config.topics,
            config,
            self._saved,
            self._labeller,
            out=config.out,
            model_file=config.model_file,
            frozen=config.frozen,
            overwrite=config.overwrite,
            msg_folders=config.msg_path,
        ) as session:
            self._session = session
            self.shared.adopt(session.recording.layout)
            self.set_rate(config.speed * (self.model.rate or 1))
            tick = 0
            for block in session.blocks:
                flags = np.where(block.seams, RESET, 0) | (FROZEN if config.frozen else 0)
                if session.unrelated and not tick:
                    flags[0] |= RESET | NEW_RUN
                flags[-1] |= CHECKPOINT  # The only way to see a model that is spread over nodes.
                labels = session.label(block)
                answers = yield from self._play_block(block, flags, labels, tick)
                tick += len(answers)
                readings = unpack_readings(answers, len(session.model.layers))
                session.stepped(self._whole_model(), block, readings)
                session.write(block, readings, labels)
            summary = session.finish()
        print(describe_result(session.folder, summary), flush=True)

    def _play_block(
        self, block: Block, flags: Array, labels: Labels | None, first_tick: int
    ) -> Generator[Packet, Packet, Array]:
        answers = []
        for place, (row, stamp) in enumerate(zip(block.rows, block.stamps, strict=True)):
            self.recorded_at = block.received[place] / SECOND
            if labels:
                self.label = labels.names[place], labels.probabilities[place]
            if self._accepting:
                flags[place], self._accepting = flags[place] | ACCEPT, False
            packet = Packet(self.run, first_tick + place, int(flags[place]), stamp / SECOND, row)
            answers.append((yield packet).values)
        return np.array(answers)
