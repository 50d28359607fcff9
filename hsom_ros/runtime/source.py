"""The first stage of a graph. It owns the run id, and starts the ticks."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from hsom_ros.runtime.packet import new_run_id
from hsom_ros.runtime.stage import Stage
from hsom_ros.runtime.synchronizer import Synchronizer


class SaveResult(NamedTuple):
    saved: bool
    message: str


class Source(Stage):
    frozen = False

    changes_while_frozen = False
    """A frozen monitor still keeps its alarms, and learns what is accepted."""

    paused = False
    """Start no tick: the other stages are not ready yet, or the run is ending."""

    gathering = False
    """Whether the shards of a checkpoint are being gathered."""

    elsewhere: frozenset[str] = frozenset()
    """The stages in other processes. Their shards of a checkpoint come through `on_shard`."""

    def __init__(
        self,
        name: str,
        synchronizers: Sequence[Synchronizer],
        outputs: Sequence[str],
        prepare: Callable[[], None],
    ) -> None:
        super().__init__(name, synchronizers, outputs, prepare)
        # Given a tick and its flags, a checkpoint coordinator adds CHECKPOINT when one is due.
        self.flag_checkpoint: Callable[[int, int], int] = lambda tick, flags: flags
        self.run = new_run_id()
        self.join_run(self.run)

    @property
    def finished(self) -> bool:
        """Whether the run has done all that it was asked to."""
        return False

    def save(self, on_outcome: Callable[[SaveResult], object]) -> None:
        """Answer a request to save in a run that has no checkpoint coordinator."""
        on_outcome(SaveResult(False, "Not saved: this run has no folder. Set checkpoints to one."))

    def change(self, name: str, value: Any) -> None:
        """Give an adjustable setting a checked value, in every stage, between two ticks."""
        raise NotImplementedError

    def metadata(self) -> dict[str, Any]:
        """Return, as data that JSON can hold, what the other stages' `take_metadata` takes."""
        return {}

    def waiting_for(self) -> float:
        """Return the seconds for which the open tick has had no answer, or 0 if none is open."""
        return 0.0
