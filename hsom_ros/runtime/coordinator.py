"""Checkpoints of a graph: when to make one, and gathering its shards at the source."""

import logging
import math
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from hsom_ros.core.flags import ACCEPT, CHECKPOINT, FROZEN
from hsom_ros.runtime.shards import Shard
from hsom_ros.runtime.source import SaveResult, Source
from hsom_ros.runtime.stage import Stage
from hsom_ros.storage.checkpoint_store import CheckpointStore, why_not_saved
from hsom_ros.storage.model_file import ModelFile, write_model

NOT_SAVED = "The run finished, but its last checkpoint is not saved."
_SECONDS_TO_GATHER = 20.0
_IDLE_AFTER = 0.3
_SECONDS_BETWEEN_ALARMS = 10.0  # So that one that comes and goes does not keep the disk busy.

logger = logging.getLogger("hsom_ros")


class CheckpointCoordinator:
    """Flags a tick, so that every stage copies its shard after the same one.

    When no tick comes, as at the end of a run, it asks for the shards as they stand. Files are
    written in a thread, so a slow disk holds up no tick.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        store: CheckpointStore,
        period: float,
        notes: dict[str, Any],
        opening: str,
        *,
        resumed: bool,
    ) -> None:
        """`notes` go into each file's description. `opening` says where the run starts from."""
        source = stages[0]
        assert isinstance(source, Source)
        self.store, self._notes, self._opening = store, notes, opening
        self._owns_files, self._undo = resumed, ExitStack()
        self.asking_at: int | None = None
        """The tick at which the stages elsewhere are asked for their shards."""
        self.trouble = self._untold = ""
        self._source, self._period = source, period
        source.flag_checkpoint = self.flag
        self._stages = {stage.name: stage for stage in stages if stage.has_shard}
        for stage in self._stages.values():
            stage.on_shard = self.take
        self._unsaved, self._frozen = False, source.frozen
        self._due_at = time.monotonic() + period
        self._requests: list[Callable[[SaveResult], object]] = []
        self._served: list[Callable[[SaveResult], object]] = []
        self._wanted_at: int | None = None
        self._shards: dict[str, Shard] = {}
        self._began, self._alarm_saved_at = 0.0, -math.inf
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[Path] | None = None

    @property
    def busy(self) -> bool:
        return bool(self._requests or self._writing) or self._source.gathering

    def open(self) -> None:
        """Say where the checkpoints go. If they cannot, the run goes on and says so."""
        try:
            self._undo.enter_context(self.store.locked())
        except OSError as error:
            logger.info(self._opening)
            self._settle(SaveResult(False, why_not_saved(error)))
        else:
            logger.info(self._opening)
            idle = self._source.frozen and not self._source.changes_while_frozen
            when = "on request" if idle else f"every {self._period:g} s"
            logger.info(f"Checkpoints go to {self.store.folder}, {when}.")

    def request(self, on_outcome: Callable[[SaveResult], object] = lambda outcome: None) -> None:
        if not self._source.ready():
            on_outcome(SaveResult(False, "Not saved: nothing has been learned yet."))
            return
        if not self._requests:
            self._due_at = time.monotonic()
        self._requests.append(on_outcome)

    def request_if_unsaved(self) -> None:
        self._notice_freeze()
        if self._unsaved:
            self.request()

    def note_alarm(self) -> None:
        """Save soon. After a crash, a model that lacked the alarm might excuse its fault."""
        due_at = max(time.monotonic(), self._alarm_saved_at + _SECONDS_BETWEEN_ALARMS)
        self._unsaved, self._due_at = True, min(self._due_at, due_at)
        self._alarm_saved_at = self._due_at

    def flag(self, tick: int, flags: int) -> int:
        """Return the flags for the tick that the source is about to start."""
        source = self._source
        self._unsaved |= (
            bool(source.simulator_state) or source.changes_while_frozen or not flags & FROZEN
        )
        # What the user has ordered does not wait a period, in which the power may fail.
        self._notice_freeze()
        if flags & ACCEPT:
            self._save_soon()
        if time.monotonic() >= self._due_at and self._may_begin():
            self._begin(tick + 1)
            return flags | CHECKPOINT
        return flags

    def take(self, shard: Shard) -> None:
        if shard.wanted_at != self._wanted_at or shard.stage not in self._stages:
            return
        # A real robot moves on between runs, so only a simulation needs all shards of one tick.
        if self._source.simulator_state and shard.made_at != shard.wanted_at:
            self._requests, self._served = self._served + self._requests, []
            self._stop_gathering()
            self._save_soon()
            return
        self._shards[shard.stage] = shard
        if len(self._shards) == len(self._stages):
            self._stop_gathering()
            self._writing = self._writer.submit(self._write, self._assembled())

    def poll(self, gone: Collection[str] = ()) -> None:
        """Call this a few times a second. `gone` are stages that are not worth waiting for."""
        self._notice_freeze()
        now, source = time.monotonic(), self._source
        if self._writing and self._writing.done():
            self._finish_writing()
        mid_tick = source.waiting_for() > 0
        must_wait = mid_tick and source.simulator_state
        idle = now - self._due_at > _IDLE_AFTER or (source.paused and not mid_tick)
        if idle and now >= self._due_at and self._may_begin():
            if must_wait:
                if gone or now - self._due_at > _SECONDS_TO_GATHER:
                    self._begin(source.next_tick + 1)
            else:
                self._begin(source.next_tick)
                self._ask()
        elif self._wanted_at is not None and now - self._began > _IDLE_AFTER and not must_wait:
            self._ask()  # The flagged tick may have been lost, or have met an inactive stage.
        lost = [name for name in gone if name in self._stages and name not in self._shards]
        if self._wanted_at is not None and (lost or now - self._began > _SECONDS_TO_GATHER):
            self._give_up(lost)

    def close(self) -> None:
        """Wait for the file that is being written."""
        if self._writing:
            self._finish_writing()
        elif self.busy:
            self._give_up()
        if self._untold:  # A periodic checkpoint has turned out to be the last.
            logger.info(self._untold)
        self._writer.shutdown()
        self._undo.close()

    def _notice_freeze(self) -> None:
        if self._source.frozen != self._frozen:
            self._frozen = self._source.frozen
            self._save_soon()

    def _save_soon(self) -> None:
        self._unsaved, self._due_at = True, min(self._due_at, time.monotonic())

    def _may_begin(self) -> bool:
        free = self._wanted_at is None and not self._writing
        return free and bool(self._unsaved or self._requests) and self._source.ready()

    def _begin(self, wanted_at: int) -> None:
        self._wanted_at, self._shards, self._began = wanted_at, {}, time.monotonic()
        self._served, self._requests = self._requests, []
        self._source.gathering = True
        self._unsaved, self._due_at = False, self._began + self._period

    def _stop_gathering(self) -> None:
        self._wanted_at = self.asking_at = None
        self._source.gathering = False

    def _ask(self) -> None:
        self.asking_at = wanted_at = self._wanted_at
        for name, stage in self._stages.items():
            if wanted_at is not None and name not in self._shards.keys() | self._source.elsewhere:
                self.take(stage.shard(wanted_at))

    def _assembled(self) -> ModelFile:
        shards, self._shards = [self._shards[name] for name in self._stages], {}
        model = self._source.model
        gathered = {name: array for shard in shards for name, array in shard.arrays.items()}
        # What no stage owns has not changed. The last stage's description has its random state.
        arrays = {name: gathered.get(name, array) for name, array in model.arrays().items()}
        description = [shard.description for shard in shards if shard.description][-1] | {
            "learning": not self._source.frozen,
            "places": {shard.stage: shard.place for shard in shards if shard.place},
        }
        return ModelFile(type(model).__name__, description | self._notes, arrays)

    def _write(self, model: ModelFile) -> Path:
        if not self._owns_files:  # Only now, so that a start that fails changes nothing.
            self.store.set_aside(lambda description: "run" in description)
            self._owns_files = True
        return self.store.write(partial(write_model, model=model))

    def _finish_writing(self) -> None:
        assert self._writing
        writing, self._writing = self._writing, None
        try:
            self._settle(SaveResult(True, f"Saved the model as {writing.result()}"))
        except OSError as error:
            self._settle(SaveResult(False, why_not_saved(error)))

    def _give_up(self, lost: Sequence[str] = ()) -> None:
        lacking = ", ".join(lost or (name for name in self._stages if name not in self._shards))
        self._stop_gathering()
        message = f"Not saved: no part came from {lacking}. Earlier checkpoints are unharmed."
        self._settle(SaveResult(False, message))

    def _settle(self, outcome: SaveResult) -> None:
        self._untold = ""
        if not outcome.saved:
            self._unsaved = True
            if self._served or outcome.message != self.trouble:
                logger.error(outcome.message)
        elif self._served or self.trouble:
            logger.info(outcome.message)
        else:
            self._untold = outcome.message
        self.trouble = "" if outcome.saved else outcome.message
        served, self._served = self._served, []
        for on_outcome in served:
            on_outcome(outcome)
