"""A replay's checkpoints: saved in case it stops, and resumed from if it did."""

import itertools
import logging
import shlex
from collections.abc import Iterator
from pathlib import Path

from hsom_ros.common.errors import InputError
from hsom_ros.common.text import listed, printable
from hsom_ros.models.stream.model import StreamModel
from hsom_ros.replay.folder import UNFINISHED
from hsom_ros.storage.checkpoint_store import NEWEST, why_not_saved
from hsom_ros.storage.checkpoints import Checkpoints
from hsom_ros.streams.recording_base import Recording
from hsom_ros.streams.resampler import Block

logger = logging.getLogger(__name__)
NOTE = "unfinished"  # In a checkpoint's notes: which input it was learning, and since which tick.
KEPT = 2  # Checkpoints, so that one is left if the newest is damaged.


class ReplayCheckpoints:
    """The checkpoints of one replay into the folder `out`."""

    def __init__(self, out: Path, every: float) -> None:
        self.out, self.folder = out, out / UNFINISHED
        self._saver = Checkpoints(None, self.folder, every, KEPT)
        self.store = self._saver.store
        self._note: dict[str, object] | None = None
        self._announced = False

    def take_over(self, model_file: Path | None, overwrite: bool) -> None:
        """Claim a stopped replay's checkpoints, if this run starts from them or may overwrite."""
        self.store.take_over("replay", lambda saved: NOTE in saved.get("notes", ()))
        earlier = self.store.files()
        starts = [path.resolve() for path in (self.folder, *earlier)]
        if earlier and not overwrite and not (model_file and model_file.resolve() in starts):
            raise InputError(
                f"{self.folder} holds what a stopped replay learned. Carry on from it with "
                f"{self._resume_flags()}, choose another --out, or add --overwrite."
            )

    def resume(
        self, model: StreamModel, recording: Recording, learning: bool
    ) -> tuple[Iterator[Block], bool]:
        """Return the blocks that `model` has yet to take, and whether it took some before."""
        identity = [recording.start, recording.samples]
        note = model.notes.pop(NOTE, None)
        resumed = bool(learning and note and note["input"] == identity)
        self._note = note if resumed else {"input": identity, "first_tick": model.ticks}
        if not resumed:
            return recording.blocks(), False
        return _blocks_after(model, note["first_tick"], recording), True

    def save_if_due(self, model: StreamModel) -> None:
        """Save `model` if that is due. Call it between blocks."""
        model.notes[NOTE] = self._note
        self._saver.model = model
        if self._saver.save_if_due() and not self._announced:
            self._announced = True
            logger.info(printable(f"Until this ends, checkpoints are kept in {self.folder}."))

    def save(self) -> Path | None:
        """Save the model that `save_if_due` was last given, if any."""
        if (model := self._saver.model) is None:
            return None
        model.notes.setdefault(NOTE, None)  # By which a later replay knows the file.
        return self._saver.save()

    def mark_finished(self, model: StreamModel) -> None:
        """Mark `model` as having taken the whole recording, so that it is not resumed."""
        model.notes.pop(NOTE, None)

    def save_after_failure(self) -> None:
        """Save the model of a replay that cannot go on, and say where."""
        if (model := self._saver.model) is None:
            return
        try:
            self.save()
        except InputError as error:
            said = str(error)
        except OSError as error:
            said = why_not_saved(error)
            if (self.folder / NEWEST).exists():
                said += f" To carry on from the last, add {self._resume_flags()}."
        else:
            said = f"The replay did not finish. What it learned is in {self.folder}"
            if model.notes[NOTE]:
                said += f". To carry on, run it again with {self._resume_flags()}"
            said += ". No earlier result was changed."
        logger.warning(printable(said))

    def _resume_flags(self) -> str:
        return shlex.join(["--model", str(self.folder), "--out", str(self.out)])


def _blocks_after(model: StreamModel, first_tick: int, recording: Recording) -> Iterator[Block]:
    """Return the blocks that follow those which `model` has taken since `first_tick`."""
    starts = [alarm.start - first_tick for alarm in model.alarms if alarm.end is not None]
    taken, passed, alarms = model.ticks - first_tick, 0, []
    blocks = recording.blocks()
    for block in blocks:
        seconds, end = block.times / 1e9, passed + len(block.times)
        alarms += [f"{seconds[tick - passed]:,.2f}" for tick in starts if passed <= tick < end]
        if end > taken:
            earlier = f"alarms at {listed(alarms, 20)}" if alarms else "no alarm that ended"
            recording.notices.warn(
                f"Carrying on from time {seconds[taken - passed]:,.2f}, where the model was "
                f"stopped. The results leave out what came before, which had {earlier}."
            )
            return itertools.chain([Block(*(field[taken - passed :] for field in block))], blocks)
        passed = end
    raise InputError(
        f"The model has learned all of {recording.path}. Add --frozen to score it with that model."
    )
