"""The source's view of the other nodes: admitting them, naming a silent one, and giving up."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from hsom_ros.common.errors import RunFailed, brief
from hsom_ros.runtime.membership import (
    ACTIVE,
    GONE_AFTER,
    INACTIVE,
    NAMED_AFTER,
    STOPPING,
    Heartbeat,
    Silence,
    first_difference,
)

SECONDS_TO_START = 60.0
STARTING_MODEL = "the starting model"
_REFUSALS_KEPT = 16


class Watchdog:
    """Admits one process for each name, for good. Times are seconds on a steady clock."""

    def __init__(
        self, names: Iterable[str], run: int, settings: dict[str, Any], timeout: float, now: float
    ) -> None:
        self.members: dict[str, int] = {}
        self.refused: dict[str, str] = {}
        self._names, self._run, self._settings = list(names), run, settings
        self._timeout = timeout
        self._latest: dict[str, Heartbeat] = {}
        self._starting = set(self._names)  # Those that have never been active in this run.
        self._alive = Silence(self._names, now)
        self.restart(now)

    def all_ready(self, revision: int) -> bool:
        """Say whether every node is active, and has this revision of the metadata."""
        ready = [name for name in self._with(ACTIVE) if self._latest[name].revision == revision]
        return len(ready) == len(self._names)

    @property
    def warming_up(self) -> bool:
        return any(beat.warming_up for beat in self._latest.values())

    @property
    def alarmed(self) -> bool:
        return any(beat.alarmed for beat in self._latest.values())

    @property
    def stopped(self) -> str:
        """Why a node has asked for the run to end, or nothing."""
        beats = (self._latest[name] for name in self._with(STOPPING))
        return " ".join(f"{beat.name} stopped. {beat.complaint}".strip() for beat in beats)

    def restart(self, now: float) -> None:
        """Begin the wait for active nodes anew, as the source is activated."""
        self._active = Silence(self._names, now)
        self._last_silence = now

    def hear(self, beat: Heartbeat, now: float) -> str:
        """Note a heartbeat. Return why its sender is refused, the first time that it is."""
        if beat.run not in (0, self._run) or str(beat.instance) in self.refused:
            return ""
        if self.members.get(beat.name) != beat.instance and (why := self._objection(beat)):
            self.refused = dict(
                [*self.refused.items(), (str(beat.instance), why)][-_REFUSALS_KEPT:]
            )
            return why
        self.members[beat.name], self._latest[beat.name] = beat.instance, beat
        self._alive.hear(beat.name, now)
        if beat.run and beat.condition != INACTIVE:
            self._active.hear(beat.name, now)
            self._starting.discard(beat.name)
        return ""

    def gone(self, now: float) -> list[str]:
        return list(self._alive.over(GONE_AFTER, now))

    def check(self, now: float, unanswered_for: float = 0.0) -> str:
        """Return what is wrong, or nothing. Raise RunFailed once that has lasted the timeout."""
        timeout, patience = self._timeout, min(NAMED_AFTER, self._timeout)
        silent, gone = self._active.over(patience, now), self.gone(now)
        # A node that has just started or come back needs a moment to answer.
        unanswered_for = min(unanswered_for, now - self._last_silence)
        if silent:
            self._last_silence = now
            trouble = self._describe(list(silent), gone)
            if silent.keys() & self._starting:
                timeout = max(timeout, SECONDS_TO_START)
            lasted = max(silent.values())
        elif unanswered_for >= patience:
            beats = self._latest.values()
            causes = [f"{beat.name}: {beat.complaint}" for beat in beats if beat.complaint]
            trouble, lasted = " ".join(["The open tick has no answer.", *causes]), unanswered_for
        else:
            return ""
        if lasted >= timeout:
            raise RunFailed(f"{trouble} Gave up after {timeout:g} s.")
        return trouble

    def _with(self, condition: str) -> list[str]:
        return [name for name, beat in self._latest.items() if beat.condition == condition]

    def _describe(self, silent: list[str], gone: list[str]) -> str:
        def sentence(name: str) -> str:
            if name not in self.members:
                return "Not started: {}."
            if name in gone:
                return "No word from {}."
            if self._latest[name].condition == INACTIVE:
                return "Not active: {}."
            return "The source's messages do not reach {}."

        grouped = groupby(sorted(silent, key=sentence), sentence)
        return " ".join(text.format(", ".join(names)) for text, names in grouped)

    def _objection(self, beat: Heartbeat) -> str:
        if beat.name not in self._names:
            return f"The running graph has no node {brief(beat.name)}."
        if beat.name in self.members:
            return (
                f"The run has its {beat.name} already, and another would not have learned the "
                "same. Start all nodes again, or give each graph its own namespace."
            )
        if difference := first_difference(self._settings, beat.settings):
            name, ours, theirs = difference
            if name == STARTING_MODEL:
                return (
                    f"{beat.name} does not have {name} of the run. Copy the file that the source "
                    "starts from to the same place on its machine, or set fresh for every node."
                )
            return (
                f"{beat.name} has {name} {brief(theirs)}, but the run has {brief(ours)}. "
                "Give every node the same settings and files."
            )
        return ""
