"""The stage that plays a recording, and writes the same files as `hsom replay`."""

from collections.abc import Callable, Generator

import numpy as np

from hsom_ros import load
from hsom_ros.chain.driver import Driver
from hsom_ros.chain.packet import Packet, Replies
from hsom_ros.core.arrays import Array
from hsom_ros.core.errors import InputError, RunFailed
from hsom_ros.core.flags import CHECKPOINT, FROZEN, NEW_RUN, RESET
from hsom_ros.graphs.replay.config import ReplayGraphConfig
from hsom_ros.graphs.shared_model import SharedModel
from hsom_ros.graphs.stream_stages import front_packet, unpack_readings
from hsom_ros.labelling.timeline import Labels
from hsom_ros.replay.folder import MODEL
from hsom_ros.replay.session import open_session
from hsom_ros.replay.wording import describe_result
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.resampler import Block


class Player(Driver):
    layout: Layout
    recorded_at: float
    label = "", np.nan

    def __init__(
        self, config: ReplayGraphConfig, shared: SharedModel, prepare: Callable[[], None]
    ) -> None:
        super().__init__(
            "sensor",
            {"reading": None},
            ["input"],
            prepare,
            ticks=None,
            rate=0,
            resend=config.resend,
        )
        self._config, self.shared = config, shared
        self._ticks_left = self._play()
        self._next: Packet | None = None

    def open(self) -> None:
        """Survey the recording, which fixes `layout`."""
        self._next = self._next or next(self._ticks_left)

    def open_tick(self, tick: int) -> Replies:
        assert self._next
        return [("input", front_packet(self.shared, self._next, self._next.values))]

    def close_tick(self, *answers: Packet) -> None:
        try:
            self._next = self._ticks_left.send(answers[0])
        except StopIteration:
            self.finished = True
        except InputError as error:
            raise RunFailed(str(error)) from None

    def close(self) -> None:
        self._ticks_left.close()

    def _play(self) -> Generator[Packet, Packet, None]:
        config = self._config
        with open_session(
            config.bag,
            config.topics,
            config,
            config.saved_model,
            config.labeller,
            out=config.out,
            model_file=config.model_file,
            frozen=config.frozen,
            overwrite=config.overwrite,
            msg_folders=config.msg_path,
        ) as session:
            self.layout = session.recording.layout
            self.shared.adopt(self.layout, session.draft)
            self.set_rate(config.speed * (self.layout.rate or 1))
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
                session.stepped(load(session.draft / MODEL), block, readings)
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
            packet = Packet(self.run, first_tick + place, int(flags[place]), stamp / SECOND, row)
            answers.append((yield packet).values)
        return np.array(answers)
