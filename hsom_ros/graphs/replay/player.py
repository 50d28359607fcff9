"""The stage that plays a recording, and writes the same files as `hsom replay`."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path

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
from hsom_ros.progress import Progress
from hsom_ros.replay.folder import MODEL, choose_folder, drafting
from hsom_ros.replay.models import follows_on
from hsom_ros.replay.outputs import Outputs
from hsom_ros.replay.wording import describe_input, describe_result
from hsom_ros.streams.layout import SECOND, Layout
from hsom_ros.streams.recording import open_recording

logger = logging.getLogger(__name__)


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
        config, saved = self._config, self._config.saved_model
        folder = choose_folder(
            Path(config.bag), Path(config.out) if config.out else None, config.overwrite
        )
        recording = open_recording(
            config.bag,
            config.topics,
            config.sampler,
            saved=config.kept_layout,
            msg_folders=config.msg_path,
        )
        with recording, drafting(folder) as draft:
            logger.info("\n".join([*describe_input(recording), *recording.notices.take()]))
            self.layout = recording.layout
            if labeller := config.labeller:
                labeller.attach(self.layout)
            self.shared.adopt(self.layout, draft)
            self.set_rate(config.speed * (self.layout.rate or 1))
            model, tick = self.shared.model, 0
            progress = Progress(recording.samples, "samples")
            with Outputs(draft, model, labelled=bool(labeller)) as outputs, closing(progress):
                for block in recording.blocks():
                    flags = np.where(block.seams, RESET, 0) | (FROZEN if config.frozen else 0)
                    if saved and not tick and not follows_on(model, block, recording.timed):
                        flags[0] |= RESET | NEW_RUN
                    flags[-1] |= CHECKPOINT
                    labels = labeller.run(block.rows, block.seams) if labeller else None
                    answers: list[Array] = []
                    for row, stamp, received, flag in zip(
                        block.rows, block.stamps, block.received, flags, strict=True
                    ):
                        self.recorded_at = received / SECOND
                        if labels:
                            place = len(answers)
                            self.label = labels.names[place], labels.probabilities[place]
                        answer = yield Packet(self.run, tick, int(flag), stamp / SECOND, row)
                        answers.append(answer.values)
                        tick += 1
                    readings = unpack_readings(np.array(answers), len(model.layers))
                    outputs.write(block, readings, labels)
                    model = load(draft / MODEL)
                    outputs.keep_alarms(model)
                    progress.show(recording.samples_done)
                summary = outputs.finish(model, recording)
        print("\n".join(describe_result(folder, summary)), flush=True)
