"""The source of a built-in simulation, which can be watched without changing what it does."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence

from hsom_ros.graphs.simulation_config import SimulationConfig
from hsom_ros.runtime.lockstep_source import LockstepSource
from hsom_ros.runtime.packet import Packet, Replies
from hsom_ros.views import terminal
from hsom_ros.views.activity import Activity
from hsom_ros.views.pace import Pace
from hsom_ros.views.shapes import MarkerShape

_TERMINAL_FRAME_SECONDS = 0.09


class SimulatedRobot(LockstepSource):
    """Its last answer is `action`, whose values are the action and then each layer's spike."""

    scene_rate: float
    """Steps a second that the eye can follow."""

    def __init__(
        self,
        config: SimulationConfig,
        answers: Mapping[str, int | None],
        outputs: Sequence[str],
        prepare: Callable[[], None],
        *,
        layers: Sequence[object],
        steps: int,
    ) -> None:
        self._in_terminal = terminal.is_shown()
        self._paced = config.rate is None and (config.rviz or self._in_terminal)
        rate = self.scene_rate if self._paced else config.rate or 0.0
        super().__init__("robot", answers, outputs, prepare, rate=rate, resend=config.resend)
        self.activity = Activity(layers)
        self._watched, self._slow = self._in_terminal, self._paced
        self._pace, self._steps = Pace(self.scene_rate, steps), steps
        self._frame_due = 0.0

    @property
    @abstractmethod
    def steps_done(self) -> int: ...

    @abstractmethod
    def play(self, *answers: Packet) -> None:
        """Act on the answers to the open tick."""

    @abstractmethod
    def world_shapes(self) -> Iterable[MarkerShape]: ...

    def summary(self) -> list[tuple[str, str]]:
        """Return how the run is going, as names and values."""
        leaping = " (fast-forward)" if self._paced and not self._slow else ""
        return [("step", f"{self.steps_done:,} of {self._steps:,}{leaping}")]

    def show_in_terminal(self) -> None:
        pass

    def set_viewers(self, any_viewer: bool) -> None:
        """Say whether anybody takes the pictures. With no watcher left, the run hurries on."""
        self._watched = any_viewer or self._in_terminal
        if not self._watched:
            self._set_slow(False)

    def close_tick(self, *answers: Packet) -> None:
        self.play(*answers)
        if self._watched:
            self.activity.note(answers[-1].values[1:].astype(int).tolist())
            self._set_slow(self._pace.is_slow(self.steps_done, time.monotonic()))

    def poll(self) -> Replies:
        replies = super().poll()
        if self._in_terminal and (now := time.monotonic()) >= self._frame_due:
            self._frame_due = now + _TERMINAL_FRAME_SECONDS
            self.show_in_terminal()
        return replies

    def _set_slow(self, slow: bool) -> None:
        if self._paced and slow != self._slow:
            self._slow = slow
            self.set_rate(self.scene_rate if slow else 0.0)
            self.activity.restart_rates()
