"""Who is in a run: what the source and the other nodes tell each other four times a second."""

from typing import Any, NamedTuple

HEARTBEAT_PERIOD = 0.25
# With the wait for the next check, a silent node is named within two seconds.
NAMED_AFTER = 2.0 - 1.5 * HEARTBEAT_PERIOD
GONE_AFTER = 4 * HEARTBEAT_PERIOD
"""How long a run that is ending waits for a silent node."""

WAITING, ACTIVE, INACTIVE = "waiting", "active", "inactive"
STOPPING, ENDED, FAILED = "stopping", "ended", "failed"


class Heartbeat(NamedTuple):
    """From each node but the source."""

    name: str
    instance: int  # Tells this process from another of the same name, or from its own restart.
    run: int  # 0 until a source admits it.
    condition: str
    complaint: str  # Why it last refused a packet, or why it is stopping.
    warming_up: bool  # Frozen now, it could never raise an alarm.
    settings: dict[str, Any]  # Empty once it is admitted.
    alarmed: bool = False
    revision: int = 0  # Of the metadata that it has.
    changes: dict[str, Any] = {}  # noqa: RUF012  # For each setting set on it: a count, and the value.


class Membership(NamedTuple):
    """From the source."""

    run: int
    age: float  # Seconds.
    condition: str
    trouble: str
    members: dict[str, Any]  # Each admitted name's instance.
    refused: dict[str, Any]  # The reason for each instance.
    metadata: dict[str, Any]  # Empty once all are ready.
    asking_at: int  # The tick at which the shards of a checkpoint are wanted, or -1.


def first_difference(ours: Any, theirs: Any, path: str = "") -> tuple[str, Any, Any] | None:
    """Return the first setting that both have and that differs, with our value and theirs."""
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        return None if ours == theirs else (path, ours, theirs)
    shared = (name for name in ours if name in theirs)
    found = (first_difference(ours[n], theirs[n], f"{path}.{n}".lstrip(".")) for n in shared)
    return next(filter(None, found), None)


class Silence:
    """How long ago each node was heard, not counting times when this process itself stood still."""

    def __init__(self, names: list[str], now: float) -> None:
        self._heard = dict.fromkeys(names, now)
        self._looked_at = now

    def hear(self, name: str, now: float) -> None:
        self._heard[name] = now

    def over(self, seconds: float, now: float) -> dict[str, float]:
        """Return those that have been silent for `seconds` or more, and for how long."""
        stall, self._looked_at = now - self._looked_at - HEARTBEAT_PERIOD, now
        if stall > HEARTBEAT_PERIOD:
            self._heard = {name: min(now, at + stall) for name, at in self._heard.items()}
        return {name: now - at for name, at in self._heard.items() if now - at >= seconds}
