"""Naming the stage that has gone silent, and giving up on it."""

from collections.abc import Iterable

from hsom_ros.core.errors import RunFailed

HEARTBEAT_PERIOD = 0.25
# With the wait for the next check, a silent stage is named within two seconds.
NAMED_AFTER = 2.0 - HEARTBEAT_PERIOD


class Watchdog:
    """Hears the other stages' heartbeats. Times are seconds on a steady clock."""

    def __init__(self, names: Iterable[str], timeout: float, now: float) -> None:
        self._timeout = timeout
        self._heard = dict.fromkeys(names, now)
        self._complaints: dict[str, str] = {}
        self._unready = set(self._heard)
        self._last_silence = now

    @property
    def all_ready(self) -> bool:
        return not self._unready

    def hear(self, name: str, complaint: str, now: float, *, ready: bool = True) -> None:
        """Note that `name` is active. `complaint` is why it last refused a packet, if it did."""
        if name in self._heard:
            self._heard[name] = now
            self._complaints[name] = complaint
            if ready:
                self._unready.discard(name)

    def check(self, now: float, unanswered_for: float = 0.0) -> str:
        """Return what is wrong, or nothing. Raise RunFailed once that has lasted the timeout."""
        patience = min(NAMED_AFTER, self._timeout)
        silent = {name: now - at for name, at in self._heard.items() if now - at >= patience}
        # A stage that has just started or come back needs a moment to answer.
        unanswered_for = min(unanswered_for, now - self._last_silence)
        if silent:
            self._last_silence = now
            trouble, lasted = f"No word from {', '.join(silent)}.", max(silent.values())
        elif unanswered_for >= patience:
            causes = [f"{name}: {why}" for name, why in self._complaints.items() if why]
            trouble, lasted = " ".join(["The open tick has no answer.", *causes]), unanswered_for
        else:
            return ""
        if lasted >= self._timeout:
            raise RunFailed(f"{trouble} Gave up after {self._timeout:g} s.")
        return trouble
