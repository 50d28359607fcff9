"""One replay, from its input to its folder of results. The caller only steps the model.

`hsom replay` steps it in a loop, and the replay graph through its nodes.
"""

import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsom_ros.common.progress import Percent
from hsom_ros.common.text import printable_lines
from hsom_ros.labelling.timeline import Labels
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.models.stream.monitor import Reading
from hsom_ros.replay.checkpoints import ReplayCheckpoints
from hsom_ros.replay.config import ReplayConfig
from hsom_ros.replay.console import describe_input
from hsom_ros.replay.folder import REPLAY_OUTPUTS, choose_folder, drafting, plain_name
from hsom_ros.replay.joining import continues, joined, remember_ending
from hsom_ros.replay.models import kept_layout, new_model
from hsom_ros.replay.outputs import Outputs
from hsom_ros.storage.model_file import PathLike
from hsom_ros.streams.layout import Layout
from hsom_ros.streams.recording import open_recording
from hsom_ros.streams.recording_base import Recording
from hsom_ros.streams.resampler import Block

if TYPE_CHECKING:
    from hsom_ros.labelling.labeller import Labeller

logger = logging.getLogger(__name__)


class ReplaySession(ExitStack):
    """Take each of `blocks` through a model, then call `stepped` and `write`. End with `finish`.

    Attributes:
        folder: Where the results will be. Until then they are in `draft`.
        model: The model to start with, and later the last that `stepped` was given.
        unrelated: Whether the recording is new to a saved model, and does not continue its last.
    """

    def __init__(
        self,
        draft: Path,
        recording: Recording,
        model: StreamModel,
        labeller: "Labeller | None",
        checkpoints: ReplayCheckpoints,
        *,
        frozen: bool,
        bag: bool,
    ) -> None:
        super().__init__()
        self.folder, self.draft, self.recording = checkpoints.out, draft, recording
        self.model, self._labeller = model, labeller
        self.checkpoints, self._frozen = checkpoints, frozen
        if labeller:
            labeller.attach(recording.layout)
        blocks, resumed = checkpoints.resume(model, recording, not frozen)
        _log([*describe_input(recording), *recording.notices.take()])
        first = next(blocks)
        follows = not resumed and continues(model, first, recording.timed)
        self.unrelated = model.ticks > 0 and not (resumed or follows)
        self.blocks = (
            joined(model, first, blocks, recording.layout)
            if follows
            else itertools.chain([first], blocks)
        )
        self._outputs = self.enter_context(Outputs(draft, model, bag=bag, labelled=bool(labeller)))
        self._progress = self.enter_context(Percent("scored" if frozen else "learned"))

    def label(self, block: Block) -> Labels | None:
        return self._labeller.run(block.rows, block.seams) if self._labeller else None

    def stepped(self, model: StreamModel, block: Block, readings: Reading) -> None:
        """Take the model as `block` left it, before it steps again."""
        self.model = model
        remember_ending(model, block)
        self._outputs.stats.keep_alarms(model, readings)
        if not self._frozen:
            self.checkpoints.save_if_due(model)

    def write(self, block: Block, readings: Reading, labels: Labels | None) -> None:
        """Write a block's results. The model may be stepping meanwhile."""
        self._outputs.write(block, readings, labels)
        self._progress.show(self.recording.samples_done, self.recording.samples)

    def finish(self, *, picture: bool = True) -> dict[str, Any]:
        """Write the remaining files, and return the summary."""
        self._progress.close()
        self.checkpoints.mark_finished(self.model)
        summary = self._outputs.finish(self.model, self.recording, picture=picture)
        _log(self.recording.notices.take())
        return summary


@contextmanager
def open_session(
    source: PathLike,
    topics: Sequence[str],
    config: ReplayConfig,
    saved: StreamModel | None,
    labeller: "Labeller | None",
    *,
    out: PathLike | None,
    model_file: PathLike | None,
    frozen: bool,
    overwrite: bool,
    msg_folders: Sequence[str],
    bag: bool = False,
) -> Iterator[ReplaySession]:
    """Open `source`. If the `with` block fails, what was learned is saved and nothing else."""
    name = f"{plain_name(Path(source))}_hsom"
    folder = choose_folder(out, name, [Path(source)], REPLAY_OUTPUTS, overwrite)
    checkpoints = ReplayCheckpoints(folder, config.checkpoint_period)
    if not frozen:
        checkpoints.take_over(Path(model_file) if model_file else None, overwrite)
    layout = kept_layout(saved, labeller, topics, config)
    try:
        with (
            drafting(folder) as draft,
            open_with_progress(source, topics, config, layout, msg_folders) as recording,
        ):
            model = saved or new_model(recording.layout, config)
            with ReplaySession(
                draft, recording, model, labeller, checkpoints, frozen=frozen, bag=bag
            ) as session:
                yield session
    except BaseException:
        # Only now, as removing the draft has made room on a full disk.
        checkpoints.save_after_failure()
        raise
    if not frozen:
        checkpoints.store.discard()  # The finished model has taken their place.


def open_with_progress(
    source: PathLike,
    topics: Sequence[str],
    config: ReplayConfig,
    layout: Layout | None,
    msg_folders: Sequence[str],
) -> Recording:
    """Open a recording, with the channels of `layout` if there is one, and show progress."""
    with Percent("read") as reading:
        return open_recording(
            source,
            topics,
            config.sampler,
            saved=layout,
            msg_folders=msg_folders,
            remap=config.remap,
            on_progress=reading.show,
        )


def _log(lines: list[str]) -> None:
    if lines:
        logger.info(printable_lines(lines))
